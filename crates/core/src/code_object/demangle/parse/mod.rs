//! Reads a name by the grammar in section 5.1 of the Itanium C++ ABI.
//!
//! A function whose comment names a `<production>` reads one of those, and gives `None` if the
//! input is something else. That ends the whole parse: nothing is tried twice, so the time is
//! linear in the name's length, and no state needs to be put back after a failure.

mod cursor;
mod encodings;
mod expressions;
mod lambdas;
mod literals;
mod names;
mod operators;
mod substitutions;
mod templates;
mod types;
mod unresolved;

use std::borrow::Cow;

use super::stack::Depth;
use super::tree::{Id, Ids, Node, Precedence, Tree};
use cursor::Cursor;
use lambdas::InventedNames;
use templates::Templates;

/// Room for the substitutions, or the unfinished lists, of a typical kernel's name.
const USUAL_ITEMS: usize = 32;

/// Reads a whole symbol, and gives its tree with the root.
pub fn symbol<'a>(name: &'a str, depth: &mut Depth) -> Option<(Tree<'a>, Id)> {
    let mut parser = Parser {
        input: Cursor::new(name),
        depth,
        tree: Tree::new(),
        unfinished: Vec::with_capacity(USUAL_ITEMS),
        substitutions: Vec::with_capacity(USUAL_ITEMS),
        templates: Templates::default(),
        invented: InventedNames::default(),
    };
    let root = parser.mangled_name()?;
    Some((parser.tree, root))
}

struct Parser<'a, 'd> {
    input: Cursor<'a>,
    depth: &'d mut Depth,
    tree: Tree<'a>,
    /// The items so far of every sequence that is being read, innermost last.
    unfinished: Vec<Id>,
    /// What `S_`, `S0_` and so on stand for.
    substitutions: Vec<Id>,
    templates: Templates,
    invented: InventedNames,
}

impl<'a> Parser<'a, '_> {
    /// Reads something one level down. Every cycle of the grammar passes through here.
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth.descend()?;
        let result = read(self)?;
        self.depth.ascend();
        Some(result)
    }

    /// Reads items for as long as `is_done` says no.
    fn sequence(
        &mut self,
        is_done: impl Fn(&mut Cursor<'a>) -> bool,
        mut read: impl FnMut(&mut Self) -> Option<Id>,
    ) -> Option<Ids> {
        let start = self.unfinished.len();
        while !is_done(&mut self.input) {
            let item = read(self)?;
            self.unfinished.push(item);
        }
        let items = self.tree.add_sequence(&self.unfinished[start..]);
        self.unfinished.truncate(start);
        Some(items)
    }

    /// Reads the items of a list with commas, and the `end` that follows them.
    fn list_until(&mut self, end: &str, read: fn(&mut Self) -> Option<Id>) -> Option<Id> {
        let read_item = |parser: &mut Self| {
            let item = read(parser)?;
            Some(parser.at_most(Precedence::Assignment, item))
        };
        let items = self.sequence(|input| input.eat(end), read_item)?;
        Some(self.tree.add(Node::List(items)))
    }

    /// Reads something, and puts it in the one hole of `pattern`.
    fn within(&mut self, pattern: &'static str, read: fn(&mut Self) -> Option<Id>) -> Option<Id> {
        let part = read(self)?;
        Some(self.phrase(pattern, &[part]))
    }

    fn text(&mut self, text: impl Into<Cow<'a, str>>) -> Id {
        self.tree.add(Node::Text(text.into()))
    }

    fn phrase(&mut self, pattern: &'static str, parts: &[Id]) -> Id {
        self.operation(Precedence::Primary, pattern, parts)
    }

    /// A phrase that may need parentheses as an operand.
    fn operation(&mut self, precedence: Precedence, pattern: &'static str, parts: &[Id]) -> Id {
        let parts = self.tree.add_sequence(parts);
        self.tree.add(Node::Phrase {
            pattern,
            parts,
            precedence,
        })
    }

    /// `operand`, in parentheses if it binds more loosely than `loosest`.
    fn at_most(&mut self, loosest: Precedence, operand: Id) -> Id {
        if self.tree.precedence(operand) <= loosest {
            return operand;
        }
        self.phrase("(%)", &[operand])
    }

    /// `operand`, in parentheses unless it binds more tightly than `bound`.
    fn tighter_than(&mut self, bound: Precedence, operand: Id) -> Id {
        if self.tree.precedence(operand) < bound {
            return operand;
        }
        self.phrase("(%)", &[operand])
    }
}
