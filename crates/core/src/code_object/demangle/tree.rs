//! A parsed Itanium name.
//!
//! A substitution or a template parameter is one more link to a node that exists already. So the
//! tree grows only in step with the mangled name, however long its text is.

use std::borrow::Cow;
use std::ops::{Index, IndexMut};

/// Marks where a part goes in the pattern of a [`Node::Phrase`].
pub const HOLE: u8 = b'%';

/// Room for a typical kernel's name.
const USUAL_NODES: usize = 128;

/// A node of a [`Tree`].
#[derive(Clone, Copy)]
pub struct Id(u32);

/// A sequence of nodes of a [`Tree`].
#[derive(Clone, Copy)]
pub struct Ids {
    start: u32,
    end: u32,
}

/// How loosely an expression binds, tightest first. Whatever is no expression is `Primary`.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Precedence {
    Primary,
    Postfix,
    Unary,
    Cast,
    MemberPointer,
    Product,
    Sum,
    Shift,
    ThreeWay,
    Relation,
    Equality,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
    Conditional,
    Assignment,
    Comma,
}

/// A class of `std` that has a code of its own.
pub struct Abbreviation {
    /// The letter after `S`.
    pub code: u8,
    /// Its usual name.
    pub short: &'static str,
    /// Its name as the scope of a constructor or destructor.
    pub full: &'static str,
    /// The name of its constructors.
    pub constructor: &'static str,
}

/// Which of the two references a type is. A reference to a reference is the lesser of the two.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReferenceKind {
    Lvalue,
    Rvalue,
}

/// A piece of a name. Most pieces are phrases; the other kinds need more than filling in to print.
pub enum Node<'a> {
    /// Printed as it is.
    Text(Cow<'a, str>),
    /// A pattern such as `sizeof (%)`, with one part for each [`HOLE`].
    Phrase {
        pattern: &'static str,
        parts: Ids,
        precedence: Precedence,
    },
    /// Items with commas between them.
    List(Ids),
    /// Items with nothing between them.
    Run(Ids),
    /// An expression with `>` or `>>`, whose parentheses depend on where it is printed.
    Greater(Id),

    /// `scope::name`.
    Scoped { scope: Id, name: Id },
    /// A name with what its constructors leave out: template arguments, an ABI tag or a module.
    Suffixed { name: Id, suffix: Id },
    /// The name of a C++ module. As a substitution it is no scope, but belongs to the next name.
    Module(Id),
    /// A class of `std`, by its short name.
    Abbreviated(&'static Abbreviation),
    /// The name that this class's constructors have.
    ConstructorOf(Id),

    /// A type with `const`, `volatile` or `restrict`.
    Qualified { inner: Id, qualifiers: &'static str },
    /// A pointer, or with a class a pointer to member.
    Pointer { target: Id, class: Option<Id> },
    /// A reference, which collapses if its target is one too.
    Reference { target: Id, kind: ReferenceKind },
    /// An array type.
    Array { element: Id, size: Id },
    /// A function type. `trailer` is what follows the parameters, such as ` const`.
    Function {
        result: Id,
        parameters: Id,
        trailer: Id,
    },
    /// A name inside its type, as in `int (*name)[2]`.
    Declaration { of_type: Id, name: Id },

    /// The arguments of a parameter pack. It stands for one of them at a time.
    Pack(Ids),
    /// A pattern that is repeated for each argument of the packs in it.
    Expansion(Id),
    /// A template parameter that comes before its argument, which is filled in later.
    Forward(Option<Id>),
}

/// Holds all the nodes of one name. The name's length is limited, so 32 bits can number them.
pub struct Tree<'a> {
    nodes: Vec<Node<'a>>,
    sequences: Vec<Id>,
}

impl<'a> Tree<'a> {
    /// The empty text, which every tree has.
    pub const NOTHING: Id = Id(0);

    /// A tree with only [`Self::NOTHING`].
    pub fn new() -> Self {
        let mut nodes = Vec::with_capacity(USUAL_NODES);
        nodes.push(Node::Text(Cow::Borrowed("")));
        Self {
            nodes,
            sequences: Vec::with_capacity(USUAL_NODES),
        }
    }

    /// Stores a node.
    pub fn add(&mut self, node: Node<'a>) -> Id {
        let id = Id(self.nodes.len() as u32);
        self.nodes.push(node);
        id
    }

    /// Stores a sequence of nodes.
    pub fn add_sequence(&mut self, items: &[Id]) -> Ids {
        let start = self.sequences.len() as u32;
        self.sequences.extend_from_slice(items);
        let end = self.sequences.len() as u32;
        Ids { start, end }
    }

    /// How loosely a node binds as an operand.
    pub fn precedence(&self, id: Id) -> Precedence {
        match self[id] {
            Node::Phrase { precedence, .. } => precedence,
            Node::Greater(inner) => self.precedence(inner),
            _ => Precedence::Primary,
        }
    }
}

impl<'a> Index<Id> for Tree<'a> {
    type Output = Node<'a>;

    fn index(&self, id: Id) -> &Node<'a> {
        &self.nodes[id.0 as usize]
    }
}

impl IndexMut<Id> for Tree<'_> {
    fn index_mut(&mut self, id: Id) -> &mut Self::Output {
        &mut self.nodes[id.0 as usize]
    }
}

impl Index<Ids> for Tree<'_> {
    type Output = [Id];

    fn index(&self, ids: Ids) -> &[Id] {
        &self.sequences[ids.start as usize..ids.end as usize]
    }
}
