//! Writes a tree out as text.
//!
//! Nodes are shared, so a short name can have a vast text, or a vast number of empty pieces.
//! Every function here gives `None` once the text, the steps or the depth pass their limit.

mod declarators;

use std::mem;

use super::stack::Depth;
use super::tree::{HOLE, Id, Ids, Node, Tree};
use crate::limits::{NAME_LENGTH, NAME_STEPS};

/// Room for a typical kernel's name.
const USUAL_LENGTH: usize = 256;

/// The text of `root`.
pub fn text(tree: &Tree<'_>, root: Id, depth: &mut Depth) -> Option<String> {
    let mut printer = Printer {
        tree,
        depth,
        out: String::with_capacity(USUAL_LENGTH),
        steps_left: NAME_STEPS,
        place: Brackets::Outside,
        round: Round::default(),
    };
    printer.print(root)?;
    Some(printer.out)
}

/// How far the innermost pack expansion has come.
#[derive(Default)]
struct Round {
    /// Which argument each pack stands for.
    index: usize,
    /// The length of the first pack that was met.
    count: Option<usize>,
}

/// Which brackets are open. LLVM puts `a > b` in parentheses everywhere but in the last place.
#[derive(Clone, Copy, PartialEq)]
enum Brackets {
    /// In no template argument.
    Outside,
    /// Directly in a template argument.
    Argument,
    /// In round or square brackets in a template argument.
    WithinArgument,
}

struct Printer<'a> {
    tree: &'a Tree<'a>,
    depth: &'a mut Depth,
    out: String,
    steps_left: usize,
    place: Brackets,
    round: Round,
}

impl Printer<'_> {
    fn write(&mut self, text: &str) -> Option<()> {
        if self.out.len() + text.len() > NAME_LENGTH {
            return None;
        }
        self.out.push_str(text);
        Some(())
    }

    fn step(&mut self) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        Some(())
    }

    /// Takes one step, one level down. All recursion passes through here.
    fn nested(&mut self, print: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.step()?;
        self.depth.descend()?;
        print(self)?;
        self.depth.ascend();
        Some(())
    }

    fn print(&mut self, id: Id) -> Option<()> {
        self.nested(|printer| printer.node(id))
    }

    fn node(&mut self, id: Id) -> Option<()> {
        match self.tree[id] {
            Node::Text(ref text) => self.write(text),
            Node::Phrase { pattern, parts, .. } => self.phrase(pattern, &self.tree[parts]),
            Node::List(items) => self.list(items),
            Node::Run(items) => self.run(items),
            Node::Greater(inner) if self.place != Brackets::WithinArgument => {
                self.phrase("(%)", &[inner])
            }
            Node::Greater(inner) | Node::Module(inner) => self.print(inner),
            Node::Scoped { scope, name } => {
                self.print(scope)?;
                self.write("::")?;
                self.print(name)
            }
            Node::Suffixed { name, suffix } => {
                self.print(name)?;
                self.print(suffix)
            }
            Node::Abbreviated(class) => self.write(class.short),
            Node::ConstructorOf(class) => self.constructor_name(class),
            Node::Declaration { of_type, name } => self.declaration(of_type, name),
            Node::Expansion(pattern) => self.expansion(pattern),
            Node::Pack(_) | Node::Forward(_) => {
                let meant = self.resolve(id)?;
                self.print(meant)
            }
            Node::Qualified { .. }
            | Node::Pointer { .. }
            | Node::Reference { .. }
            | Node::Array { .. }
            | Node::Function { .. } => {
                self.before_name(id)?;
                self.after_name(id)
            }
        }
    }

    fn phrase(&mut self, pattern: &str, parts: &[Id]) -> Option<()> {
        let outer_place = self.place;
        let mut parts = parts.iter();
        let mut written = 0;
        for (position, byte) in pattern.bytes().enumerate() {
            match byte {
                b'<' => self.place = Brackets::Argument,
                b'(' | b'[' if self.place == Brackets::Argument => {
                    self.place = Brackets::WithinArgument
                }
                b'>' | b')' | b']' => self.place = outer_place,
                HOLE => {
                    self.write(&pattern[written..position])?;
                    self.print(*parts.next()?)?;
                    written = position + 1;
                }
                _ => {}
            }
        }
        self.place = outer_place;
        self.write(&pattern[written..])
    }

    fn run(&mut self, items: Ids) -> Option<()> {
        for &item in &self.tree[items] {
            self.print(item)?;
        }
        Some(())
    }

    fn list(&mut self, items: Ids) -> Option<()> {
        let list_start = self.out.len();
        for &item in &self.tree[items] {
            let comma_start = self.out.len();
            if comma_start > list_start {
                self.write(", ")?;
            }
            let item_start = self.out.len();
            self.print(item)?;
            // An empty pack takes its comma with it.
            if self.out.len() == item_start {
                self.out.truncate(comma_start);
            }
        }
        Some(())
    }

    fn constructor_name(&mut self, mut class: Id) -> Option<()> {
        loop {
            self.step()?;
            match self.tree[class] {
                Node::Scoped { name, .. } | Node::Suffixed { name, .. } => class = name,
                Node::Abbreviated(class) => return self.write(class.constructor),
                Node::Text(ref name) => return self.write(name),
                // Lambdas and the like have no name.
                _ => return Some(()),
            }
        }
    }

    fn expansion(&mut self, pattern: Id) -> Option<()> {
        let outer_round = mem::take(&mut self.round);
        let start = self.out.len();
        // Only printing the pattern finds the packs in it, and so how often to repeat it.
        self.print(pattern)?;
        match self.round.count {
            None => self.write("...")?,
            Some(0) => self.out.truncate(start),
            Some(count) => {
                for index in 1..count {
                    self.round.index = index;
                    self.write(", ")?;
                    self.print(pattern)?;
                }
            }
        }
        self.round = outer_round;
        Some(())
    }

    /// What a node stands for at present, if it is a pack or a forward reference. Else itself.
    fn resolve(&mut self, mut id: Id) -> Option<Id> {
        loop {
            self.step()?;
            id = match self.tree[id] {
                Node::Forward(argument) => argument?,
                Node::Pack(arguments) => {
                    let arguments = &self.tree[arguments];
                    self.round.count.get_or_insert(arguments.len());
                    let current = arguments.get(self.round.index);
                    current.copied().unwrap_or(Tree::NOTHING)
                }
                _ => return Some(id),
            };
        }
    }
}
