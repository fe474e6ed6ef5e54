//! Types.

use super::names::{NameTraits, Role};
use super::{Cursor, Id, Node, Parser, Tree};
use crate::code_object::demangle::tree::ReferenceKind;

/// The built-in types whose codes start with `D`.
const LONGER_BUILTINS: [(&str, &str); 11] = [
    ("Dh", "half"),
    ("DF16b", "std::bfloat16_t"),
    ("Dn", "std::nullptr_t"),
    ("Da", "auto"),
    ("Dc", "decltype(auto)"),
    ("Du", "char8_t"),
    ("Ds", "char16_t"),
    ("Di", "char32_t"),
    ("Df", "decimal32"),
    ("Dd", "decimal64"),
    ("De", "decimal128"),
];

/// The sizes of fixed-point types.
const FIXED_POINT_SIZES: [(&str, &str); 6] = [
    ("s", "short "),
    ("t", "unsigned short "),
    ("i", ""),
    ("j", "unsigned "),
    ("l", "long "),
    ("m", "unsigned long "),
];

/// Codes that make a type from the one after them.
const WRAPPERS: [(&str, &str); 2] = [("C", "% complex"), ("G", "% imaginary")];

/// Codes for a class's name with its keyword.
const KEYWORDS: [(&str, &str); 3] = [("Ts", "struct %"), ("Tu", "union %"), ("Te", "enum %")];

fn one_letter_builtin(code: u8) -> Option<&'static str> {
    Some(match code {
        b'a' => "signed char",
        b'b' => "bool",
        b'c' => "char",
        b'd' => "double",
        b'e' => "long double",
        b'f' => "float",
        b'g' => "__float128",
        b'h' => "unsigned char",
        b'i' => "int",
        b'j' => "unsigned int",
        b'l' => "long",
        b'm' => "unsigned long",
        b'n' => "__int128",
        b'o' => "unsigned __int128",
        b's' => "short",
        b't' => "unsigned short",
        b'v' => "void",
        b'w' => "wchar_t",
        b'x' => "long long",
        b'y' => "unsigned long long",
        b'z' => "...",
        _ => return None,
    })
}

fn is_at_function_type(input: &Cursor<'_>) -> bool {
    let mut ahead = input.clone();
    ahead.qualifiers();
    matches!(
        ahead.ahead(),
        [b'F', ..] | [b'D', b'o' | b'O' | b'w' | b'x', ..]
    )
}

impl<'a> Parser<'a, '_> {
    /// `<type>`.
    pub(super) fn any_type(&mut self) -> Option<Id> {
        let first = *self.input.ahead().first()?;
        if let Some(name) = one_letter_builtin(first) {
            self.input.take(1)?;
            return Some(self.text(name));
        }
        if first == b'D'
            && let Some(name) = self.input.eat_one_of(&LONGER_BUILTINS)
        {
            return Some(self.text(name));
        }

        // Built-in types and bare substitutions are the only ones that cannot be substituted.
        let compound = match self.input.ahead() {
            [b'D', b'F', ..] => return self.sized_float(),
            [b'D', b'A' | b'R' | b'S', ..] => return self.fixed_point(),
            [b'S', second, ..] if *second != b't' => {
                let earlier = self.substitution()?;
                if !self.is_module(earlier) && !self.is_at_own_arguments() {
                    return Some(earlier);
                }
                self.nested(|parser| parser.type_starting_with(earlier))?
            }
            _ => self.nested(Self::compound_type)?,
        };
        self.substitutions.push(compound);
        Some(compound)
    }

    fn is_at_own_arguments(&self) -> bool {
        self.input.is_at("I") && !self.templates.in_conversion
    }

    /// The rest of a type whose template or module was a substitution.
    fn type_starting_with(&mut self, earlier: Id) -> Option<Id> {
        if self.is_module(earlier) {
            return self.unscoped_name(None, Some(earlier), &mut NameTraits::new(Role::Mention));
        }
        self.instance(earlier, Role::Mention)
    }

    fn compound_type(&mut self) -> Option<Id> {
        match self.input.ahead() {
            [b'0'..=b'9' | b'N' | b'S' | b'Z', ..] => self.mentioned_name(),
            [b'P' | b'R' | b'O' | b'M', ..] => self.pointer_or_reference(),
            _ if is_at_function_type(&self.input) => self.function_type(),
            [b'r' | b'V' | b'K', ..] | [b'U', b'0'..=b'9', ..] => self.qualified_type(),
            [b'A', ..] => self.array_type(),
            [b'u', ..] => self.vendor_type(),
            [b'C' | b'G', ..] => {
                let pattern = self.input.eat_one_of(&WRAPPERS)?;
                self.within(pattern, Self::any_type)
            }
            [b'T', b's' | b'u' | b'e', ..] => {
                let pattern = self.input.eat_one_of(&KEYWORDS)?;
                self.within(pattern, Self::mentioned_name)
            }
            [b'T', ..] => {
                let parameter = self.template_parameter()?;
                if !self.is_at_own_arguments() {
                    return Some(parameter);
                }
                self.substitutions.push(parameter);
                self.instance(parameter, Role::Mention)
            }
            [b'D', b't' | b'T', ..] => self.decltype(),
            [b'D', ..] => self.extended_type(),
            _ => self.mentioned_name(),
        }
    }

    fn extended_type(&mut self) -> Option<Id> {
        match self.input.take(2)? {
            "Dp" => {
                let pattern = self.any_type()?;
                Some(self.tree.add(Node::Expansion(pattern)))
            }
            "Dv" => {
                let size = self.size()?;
                let element = self.any_type()?;
                Some(self.phrase("% vector[%]", &[element, size]))
            }
            "DB" => self.within("_BitInt(%)", Self::size),
            "DU" => self.within("unsigned _BitInt(%)", Self::size),
            "Dk" => self.within("% auto", Self::mentioned_name),
            "DK" => self.within("% decltype(auto)", Self::mentioned_name),
            _ => None,
        }
    }

    fn pointer_or_reference(&mut self) -> Option<Id> {
        let code = self.input.take(1)?;
        let mut class = None;
        if code == "M" {
            class = Some(self.any_type()?);
        }
        let target = self.any_type()?;
        let reference = |kind| Node::Reference { target, kind };
        Some(self.tree.add(match code {
            "R" => reference(ReferenceKind::Lvalue),
            "O" => reference(ReferenceKind::Rvalue),
            _ => Node::Pointer { target, class },
        }))
    }

    /// `<qualified-type>`. However many qualifiers it has, it is one substitution.
    fn qualified_type(&mut self) -> Option<Id> {
        // A vendor's qualifier, such as the address space `AS1`.
        if matches!(self.input.ahead(), [b'U', b'0'..=b'9', ..]) {
            self.input.expect("U")?;
            let qualifier = self.simple_id()?;
            let inner = self.nested(Self::qualified_type)?;
            return Some(self.phrase("% %", &[inner, qualifier]));
        }
        let qualifiers = self.input.qualifiers();
        let inner = self.any_type()?;
        if qualifiers.is_empty() {
            return Some(inner);
        }
        Some(self.tree.add(Node::Qualified { inner, qualifiers }))
    }

    /// A vendor's type such as `__bf16`, or a built-in trait such as `__decay(T)`.
    fn vendor_type(&mut self) -> Option<Id> {
        self.input.expect("u")?;
        let name = self.source_name()?;
        if !self.input.eat("I") {
            return Some(name);
        }
        let arguments = self.list_until("E", Self::template_argument)?;
        Some(self.phrase("%(%)", &[name, arguments]))
    }

    /// `_Float16`, `_Float32x` and the like.
    fn sized_float(&mut self) -> Option<Id> {
        self.input.expect("DF")?;
        let bits = self.input.number()?;
        let suffix = self.input.eat_one_of(&[("_", ""), ("x", "x")])?;
        Some(self.text(format!("_Float{bits}{suffix}")))
    }

    fn fixed_point(&mut self) -> Option<Id> {
        let saturation = if self.input.eat("DS") { "_Sat " } else { "" };
        let kind = self
            .input
            .eat_one_of(&[("DA", "_Accum"), ("DR", "_Fract")])?;
        let size = self.input.eat_one_of(&FIXED_POINT_SIZES)?;
        Some(self.text(format!("{saturation}{size}{kind}")))
    }

    /// `<array-type>`.
    fn array_type(&mut self) -> Option<Id> {
        self.input.expect("A")?;
        let size = self.size()?;
        let element = self.any_type()?;
        Some(self.tree.add(Node::Array { element, size }))
    }

    /// A number, an expression or nothing, and then `_`.
    fn size(&mut self) -> Option<Id> {
        let size = if self.input.is_at_digit() || self.input.is_at("_") {
            let digits = self.input.digits();
            self.text(digits)
        } else {
            self.expression()?
        };
        self.input.expect("_")?;
        Some(size)
    }

    /// `<decltype>`.
    pub(super) fn decltype(&mut self) -> Option<Id> {
        self.input.take(2)?;
        let decltype = self.within("decltype(%)", Self::expression)?;
        self.input.expect("E")?;
        Some(decltype)
    }

    /// `<function-type>`.
    fn function_type(&mut self) -> Option<Id> {
        const ENDINGS: [(&str, &str); 3] = [("E", ""), ("RE", " &"), ("OE", " &&")];

        let qualifiers = self.input.qualifiers();
        let exceptions = self.exception_specification()?;
        // Neither `transaction_safe` nor `extern "C"` is printed.
        self.input.eat("Dx");
        self.input.expect("F")?;
        self.input.eat("Y");
        let result = self.any_type()?;
        let parameters =
            self.parameters(|input| ENDINGS.iter().any(|(code, _)| input.is_at(code)))?;
        let reference = self.input.eat_one_of(&ENDINGS)?;

        let parts = [self.text(qualifiers), self.text(reference), exceptions];
        let trailer = self.phrase("%%%", &parts);
        Some(self.tree.add(Node::Function {
            result,
            parameters,
            trailer,
        }))
    }

    /// `<exception-spec>`, or nothing.
    fn exception_specification(&mut self) -> Option<Id> {
        if self.input.eat("Do") {
            return Some(self.text(" noexcept"));
        }
        if self.input.eat("DO") {
            let specification = self.within(" noexcept(%)", Self::expression)?;
            self.input.expect("E")?;
            return Some(specification);
        }
        if self.input.eat("Dw") {
            let types = self.list_until("E", Self::any_type)?;
            return Some(self.phrase(" throw(%)", &[types]));
        }
        Some(Tree::NOTHING)
    }

    /// The types of a function's parameters. A function without any has `v`.
    pub(super) fn parameters(&mut self, is_at_end: fn(&Cursor<'a>) -> bool) -> Option<Id> {
        if is_at_end(&self.input) {
            return None;
        }
        if self.input.eat("v") {
            return Some(Tree::NOTHING);
        }
        let types = self.sequence(|input| is_at_end(input), Self::any_type)?;
        Some(self.tree.add(Node::List(types)))
    }
}
