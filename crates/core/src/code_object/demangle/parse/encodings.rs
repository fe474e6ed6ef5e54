//! What a whole symbol can be: a function, a variable, or something that the compiler made.

use std::mem;

use super::names::{NameTraits, Role};
use super::{Cursor, Id, Node, Parser, Tree};

/// Special names that are followed by a type.
const FOR_A_TYPE: [(&str, &str); 4] = [
    ("TV", "vtable for %"),
    ("TT", "VTT for %"),
    ("TI", "typeinfo for %"),
    ("TS", "typeinfo name for %"),
];

/// Special names that are followed by a variable's name.
const FOR_A_VARIABLE: [(&str, &str); 3] = [
    ("GV", "guard variable for %"),
    ("TH", "thread-local initialization routine for %"),
    ("TW", "thread-local wrapper routine for %"),
];

impl Parser<'_, '_> {
    /// `<mangled-name>`, up to the end of the input.
    pub(super) fn mangled_name(&mut self) -> Option<Id> {
        self.input.expect("_Z")?;
        let encoding = self.encoding()?;
        match self.input.ahead() {
            [] => Some(encoding),
            // Such as the `.kd` of a kernel descriptor, or the `.cold` of a clone.
            rest @ [b'.', ..] => {
                let suffix = self.input.take(rest.len())?;
                let suffix = self.text(suffix);
                Some(self.phrase("% (%)", &[encoding, suffix]))
            }
            _ => None,
        }
    }

    /// `<encoding>`. Its template parameters are its own, even if it is inside another name.
    pub(super) fn encoding(&mut self) -> Option<Id> {
        let outer = mem::take(&mut self.templates);
        self.templates.in_constraint = outer.in_constraint;
        let encoding = self.nested(|parser| match parser.input.ahead() {
            [b'G' | b'T', ..] => parser.special_name(),
            _ => parser.function_or_variable(),
        })?;
        self.templates = outer;
        Some(encoding)
    }

    fn function_or_variable(&mut self) -> Option<Id> {
        let mut traits = NameTraits::new(Role::Entity);
        let name = self.name(&mut traits)?;
        self.fill_forward_references()?;
        if is_at_end_of_encoding(&self.input) {
            return Some(name);
        }

        let mut attribute = Tree::NOTHING;
        if self.input.eat("Ua9enable_ifI") {
            let conditions = self.list_until("E", Self::template_argument)?;
            attribute = self.phrase(" [enable_if:%]", &[conditions]);
        }
        let mut result = None;
        if traits.is_template && !traits.has_no_result {
            result = Some(self.any_type()?);
        }
        let parameters =
            self.parameters(|input| is_at_end_of_encoding(input) || input.is_at("Q"))?;
        let pattern = match traits.has_explicit_object {
            true => "%(this %)",
            false => "%(%)",
        };
        let mut function = self.phrase(pattern, &[name, parameters]);
        if let Some(result) = result {
            function = self.tree.add(Node::Declaration {
                of_type: result,
                name: function,
            });
        }

        let qualifiers = self.text(traits.qualifiers);
        let reference = self.text(traits.reference);
        let constraint = self.requires_clause()?;
        let parts = [function, qualifiers, reference, attribute, constraint];
        Some(self.phrase("%%%%%", &parts))
    }

    /// `<special-name>`.
    fn special_name(&mut self) -> Option<Id> {
        if let Some(pattern) = self.input.eat_one_of(&FOR_A_TYPE) {
            return self.within(pattern, Self::any_type);
        }
        if let Some(pattern) = self.input.eat_one_of(&FOR_A_VARIABLE) {
            return self.within(pattern, Self::mentioned_name);
        }
        match self.input.take(2)? {
            "TA" => self.within("template parameter object for %", Self::template_argument),
            "TC" => self.construction_vtable(),
            "Th" => {
                self.skip_offset()?;
                self.within("non-virtual thunk to %", Self::encoding)
            }
            "Tv" => {
                self.skip_offset()?;
                self.skip_offset()?;
                self.within("virtual thunk to %", Self::encoding)
            }
            "Tc" => {
                self.skip_call_offset()?;
                self.skip_call_offset()?;
                self.within("covariant return thunk to %", Self::encoding)
            }
            "GR" => {
                let variable = self.mentioned_name()?;
                // Old compilers did not number a variable's temporaries.
                if !matches!(self.input.ahead(), [] | [b'.', ..]) {
                    self.input.index(36)?;
                }
                Some(self.phrase("reference temporary for %", &[variable]))
            }
            "GI" => {
                let module = self.module_name(None)?;
                Some(self.phrase("initializer for module %", &[module]))
            }
            "GT" => {
                self.input.expect("t")?;
                self.within("transaction clone for %", Self::encoding)
            }
            _ => None,
        }
    }

    fn construction_vtable(&mut self) -> Option<Id> {
        let complete = self.any_type()?;
        self.skip_offset()?;
        let base = self.any_type()?;
        Some(self.phrase("construction vtable for %-in-%", &[base, complete]))
    }

    /// `<call-offset>`, which is not printed.
    fn skip_call_offset(&mut self) -> Option<()> {
        if self.input.eat("v") {
            self.skip_offset()?;
        } else {
            self.input.expect("h")?;
        }
        self.skip_offset()
    }

    fn skip_offset(&mut self) -> Option<()> {
        self.input.eat("n");
        self.input.number()?;
        self.input.expect("_")
    }
}

fn is_at_end_of_encoding(input: &Cursor<'_>) -> bool {
    matches!(input.ahead(), [] | [b'E' | b'.', ..])
}
