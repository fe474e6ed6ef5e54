//! Types that C++ writes around a name: `int (*` before it, and `)[2]` after it.

use super::{Id, Node, Printer};
use crate::code_object::demangle::tree::ReferenceKind;

/// What a pointer points to, as far as its spelling depends on that.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Array,
    Function,
    Other,
}

/// A reference, once references to references have collapsed.
struct Collapsed {
    target: Id,
    kind: ReferenceKind,
}

impl Printer<'_> {
    pub(super) fn declaration(&mut self, of_type: Id, name: Id) -> Option<()> {
        self.before_name(of_type)?;
        if !self.surrounds_name(of_type)? {
            self.write(" ")?;
        }
        self.print(name)?;
        self.after_name(of_type)
    }

    pub(super) fn before_name(&mut self, id: Id) -> Option<()> {
        let id = self.resolve(id)?;
        self.nested(|printer| printer.opening(id))
    }

    pub(super) fn after_name(&mut self, id: Id) -> Option<()> {
        let id = self.resolve(id)?;
        self.nested(|printer| printer.closing(id))
    }

    fn opening(&mut self, id: Id) -> Option<()> {
        match self.tree[id] {
            Node::Qualified { inner, qualifiers } => {
                self.before_name(inner)?;
                self.write(qualifiers)
            }
            Node::Pointer { target, class } => match class {
                Some(class) => self.open_member_pointer(target, class),
                None => self.open_pointer(target, "*"),
            },
            Node::Reference { target, kind } => {
                let Collapsed { target, kind } = self.collapse(target, kind)?;
                match kind {
                    ReferenceKind::Lvalue => self.open_pointer(target, "&"),
                    ReferenceKind::Rvalue => self.open_pointer(target, "&&"),
                }
            }
            Node::Array { element, .. } => self.before_name(element),
            Node::Function { result, .. } => {
                self.before_name(result)?;
                self.write(" ")
            }
            _ => self.node(id),
        }
    }

    fn closing(&mut self, id: Id) -> Option<()> {
        match self.tree[id] {
            Node::Qualified { inner, .. } => self.after_name(inner),
            Node::Pointer { target, .. } => self.close_pointer(target),
            Node::Reference { target, kind } => {
                let collapsed = self.collapse(target, kind)?;
                self.close_pointer(collapsed.target)
            }
            Node::Array { element, size } => {
                if !self.out.ends_with(']') {
                    self.write(" ")?;
                }
                self.write("[")?;
                self.print(size)?;
                self.write("]")?;
                self.after_name(element)
            }
            Node::Function {
                result,
                parameters,
                trailer,
            } => {
                self.phrase("(%)", &[parameters])?;
                self.after_name(result)?;
                self.print(trailer)
            }
            _ => Some(()),
        }
    }

    fn open_pointer(&mut self, target: Id, sign: &str) -> Option<()> {
        self.before_name(target)?;
        match self.shape(target)? {
            Shape::Array => self.write(" (")?,
            Shape::Function => self.write("(")?,
            Shape::Other => {}
        }
        self.write(sign)
    }

    fn open_member_pointer(&mut self, target: Id, class: Id) -> Option<()> {
        self.before_name(target)?;
        match self.shape(target)? {
            Shape::Array | Shape::Function => self.write("(")?,
            Shape::Other => self.write(" ")?,
        }
        self.print(class)?;
        self.write("::*")
    }

    fn close_pointer(&mut self, target: Id) -> Option<()> {
        if self.shape(target)? != Shape::Other {
            self.write(")")?;
        }
        self.after_name(target)
    }

    fn collapse(&mut self, target: Id, kind: ReferenceKind) -> Option<Collapsed> {
        let mut collapsed = Collapsed { target, kind };
        while let Node::Reference { target, kind } = self.tree[self.resolve(collapsed.target)?] {
            collapsed.target = target;
            collapsed.kind = collapsed.kind.min(kind);
        }
        Some(collapsed)
    }

    fn shape(&mut self, mut id: Id) -> Option<Shape> {
        loop {
            match self.tree[self.resolve(id)?] {
                Node::Qualified { inner, .. } => id = inner,
                Node::Array { .. } => return Some(Shape::Array),
                Node::Function { .. } => return Some(Shape::Function),
                _ => return Some(Shape::Other),
            }
        }
    }

    /// Whether any of the type comes after the name.
    fn surrounds_name(&mut self, mut id: Id) -> Option<bool> {
        loop {
            match self.tree[self.resolve(id)?] {
                Node::Qualified { inner, .. } => id = inner,
                Node::Pointer { target, .. } | Node::Reference { target, .. } => id = target,
                Node::Array { .. } | Node::Function { .. } => return Some(true),
                _ => return Some(false),
            }
        }
    }
}
