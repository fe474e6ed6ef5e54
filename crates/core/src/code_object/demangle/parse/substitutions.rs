//! Short codes for what a name has spelt already, and for the commonest classes of `std`.

use super::{Id, Node, Parser};
use crate::code_object::demangle::tree::Abbreviation;

static ABBREVIATIONS: [Abbreviation; 6] = [
    Abbreviation {
        code: b'a',
        short: "std::allocator",
        full: "std::allocator",
        constructor: "allocator",
    },
    Abbreviation {
        code: b'b',
        short: "std::basic_string",
        full: "std::basic_string",
        constructor: "basic_string",
    },
    Abbreviation {
        code: b's',
        short: "std::string",
        full: "std::basic_string<char, std::char_traits<char>, std::allocator<char>>",
        constructor: "basic_string",
    },
    Abbreviation {
        code: b'i',
        short: "std::istream",
        full: "std::basic_istream<char, std::char_traits<char>>",
        constructor: "basic_istream",
    },
    Abbreviation {
        code: b'o',
        short: "std::ostream",
        full: "std::basic_ostream<char, std::char_traits<char>>",
        constructor: "basic_ostream",
    },
    Abbreviation {
        code: b'd',
        short: "std::iostream",
        full: "std::basic_iostream<char, std::char_traits<char>>",
        constructor: "basic_iostream",
    },
];

impl Parser<'_, '_> {
    /// `<substitution>`, other than `St`.
    pub(super) fn substitution(&mut self) -> Option<Id> {
        self.input.expect("S")?;
        let code = *self.input.ahead().first()?;
        if !code.is_ascii_lowercase() {
            let index = self.input.index(36)?;
            return self.substitutions.get(index).copied();
        }

        self.input.take(1)?;
        let class = ABBREVIATIONS.iter().find(|class| class.code == code)?;
        let name = self.tree.add(Node::Abbreviated(class));
        if !self.input.is_at("B") {
            return Some(name);
        }
        let tagged = self.with_abi_tags(name)?;
        self.substitutions.push(tagged);
        Some(tagged)
    }

    /// A class as it is written before the name of its constructor.
    pub(super) fn unabbreviated(&mut self, class: Id) -> Id {
        match self.tree[class] {
            Node::Abbreviated(class) => self.text(class.full),
            _ => class,
        }
    }
}
