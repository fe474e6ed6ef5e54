//! Names in expressions that depend on a template parameter, such as `T::value`.

use super::names::Role;
use super::{Id, Node, Parser};

impl Parser<'_, '_> {
    /// `<unresolved-name>`, after any `gs`.
    pub(super) fn unresolved_name(&mut self) -> Option<Id> {
        if !self.input.eat("sr") {
            return self.base_unresolved_name();
        }
        let has_levels = self.input.eat("N") || self.input.is_at_digit();
        let mut scope = match self.input.is_at_digit() {
            true => self.simple_id()?,
            false => self.unresolved_type()?,
        };
        while has_levels && !self.input.eat("E") {
            let name = self.simple_id()?;
            scope = self.tree.add(Node::Scoped { scope, name });
        }
        let name = self.base_unresolved_name()?;
        Some(self.tree.add(Node::Scoped { scope, name }))
    }

    /// `<simple-id>`.
    pub(super) fn simple_id(&mut self) -> Option<Id> {
        let name = self.source_name()?;
        self.with_any_arguments(name)
    }

    /// `<unresolved-type>`.
    fn unresolved_type(&mut self) -> Option<Id> {
        let name = match self.input.ahead() {
            // GCC writes a class of `std` here, which the ABI does not provide for.
            [b'S', b't', ..] => return self.any_type(),
            [b'S', ..] => self.substitution()?,
            [b'T', ..] => {
                let parameter = self.template_parameter()?;
                self.substitutions.push(parameter);
                parameter
            }
            _ => return self.any_type(),
        };
        self.with_any_arguments(name)
    }

    /// `<base-unresolved-name>`.
    fn base_unresolved_name(&mut self) -> Option<Id> {
        if self.input.is_at_digit() {
            return self.simple_id();
        }
        if self.input.eat("dn") {
            return match self.input.is_at_digit() {
                true => self.within("~%", Self::simple_id),
                false => self.within("~%", Self::unresolved_type),
            };
        }
        self.input.eat("on");
        let name = self.operator_name(Role::Mention)?;
        self.with_any_arguments(name)
    }
}
