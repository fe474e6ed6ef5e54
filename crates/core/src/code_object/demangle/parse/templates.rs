//! Template arguments, the parameters that refer to them, and constraints.

use std::mem;

use super::names::Role;
use super::{Id, Node, Parser, Precedence, Tree};

/// What template parameters mean at the place that is being read.
#[derive(Default)]
pub struct Templates {
    /// The entity's arguments, and then the parameters of each lambda around this place.
    pub levels: Vec<Vec<Id>>,
    /// The level of the lambda whose signature is being read. What it does not declare is `auto`.
    pub lambda_level: Option<usize>,
    /// A constraint may refer to enclosing templates, whose arguments the symbol does not give.
    pub in_constraint: bool,
    /// In the type of a conversion operator, `I` starts the operator's arguments and not the type's.
    pub in_conversion: bool,
    /// While the type of the entity's conversion operator is read, its arguments are yet to come.
    pub arguments_come_later: bool,
    forward_references: Vec<ForwardReference>,
}

struct ForwardReference {
    node: Id,
    index: usize,
}

impl Parser<'_, '_> {
    /// `template` with the `<template-args>` that come next.
    pub(super) fn instance(&mut self, template: Id, role: Role) -> Option<Id> {
        self.input.expect("I")?;
        if role == Role::Entity {
            self.templates.levels.truncate(1);
            self.templates.levels.resize_with(1, Vec::new);
            self.templates.levels[0].clear();
        }
        let in_conversion = mem::take(&mut self.templates.in_conversion);
        let read_argument = |parser: &mut Self| {
            let argument = parser.template_argument()?;
            if role == Role::Entity {
                parser.bind_next_parameter(argument)?;
            }
            Some(parser.at_most(Precedence::Assignment, argument))
        };
        let arguments =
            self.sequence(|input| input.is_at("E") || input.is_at("Q"), read_argument)?;
        self.templates.in_conversion = in_conversion;
        // LLVM does not print the constraint of a template's head.
        self.requires_clause()?;
        self.input.expect("E")?;

        let arguments = self.tree.add(Node::List(arguments));
        let suffix = self.phrase("<%>", &[arguments]);
        Some(self.tree.add(Node::Suffixed {
            name: template,
            suffix,
        }))
    }

    /// `name`, with the `<template-args>` that come next if there are some.
    pub(super) fn with_any_arguments(&mut self, name: Id) -> Option<Id> {
        if !self.input.is_at("I") {
            return Some(name);
        }
        self.instance(name, Role::Mention)
    }

    fn bind_next_parameter(&mut self, argument: Id) -> Option<()> {
        let meaning = match self.tree[argument] {
            Node::List(arguments) => self.tree.add(Node::Pack(arguments)),
            _ => argument,
        };
        self.templates.levels.first_mut()?.push(meaning);
        Some(())
    }

    /// `<template-arg>`.
    pub(super) fn template_argument(&mut self) -> Option<Id> {
        self.nested(|parser| match parser.input.ahead() {
            [b'L', ..] => parser.literal(),
            [b'X', ..] => {
                parser.input.expect("X")?;
                let value = parser.expression()?;
                parser.input.expect("E")?;
                Some(value)
            }
            // A pack. GCC used to start one with `I`.
            [b'J' | b'I', ..] => {
                parser.input.take(1)?;
                parser.list_until("E", Self::template_argument)
            }
            // The parameter's declaration comes first where overloads could differ in that alone.
            _ if parser.input.is_at_parameter_declaration() => {
                parser.parameter_declaration(None)?;
                let argument = parser.template_argument()?;
                // LLVM does not expand such a pack: a use of it prints all its arguments and `...`.
                match parser.tree[argument] {
                    Node::List(_) => Some(parser.phrase("%", &[argument])),
                    _ => Some(argument),
                }
            }
            _ => parser.any_type(),
        })
    }

    /// `<template-param>`.
    pub(super) fn template_parameter(&mut self) -> Option<Id> {
        let start = self.input.ahead();
        self.input.expect("T")?;
        let mut level = 0;
        if self.input.eat("L") {
            level = self.input.index(10)?;
        }
        let index = self.input.index(10)?;

        if self.templates.in_constraint {
            let length = start.len() - self.input.ahead().len();
            let code = str::from_utf8(&start[..length]).ok()?;
            return Some(self.text(code.trim_end_matches('_')));
        }
        if self.templates.arguments_come_later && level == 0 {
            let node = self.tree.add(Node::Forward(None));
            let reference = ForwardReference { node, index };
            self.templates.forward_references.push(reference);
            return Some(node);
        }
        if let Some(meaning) = self.templates.meaning(level, index) {
            return Some(meaning);
        }
        if self.templates.lambda_level != Some(level) {
            return None;
        }
        // The lambda is a template after all, so any lambda inside it is one level further in.
        if self.templates.levels.len() == level {
            self.templates.levels.push(Vec::new());
        }
        Some(self.text("auto"))
    }

    /// Links the parameters in a conversion operator's type to the arguments that followed.
    pub(super) fn fill_forward_references(&mut self) -> Option<()> {
        for reference in mem::take(&mut self.templates.forward_references) {
            let argument = self.templates.meaning(0, reference.index)?;
            self.tree[reference.node] = Node::Forward(Some(argument));
        }
        Some(())
    }

    /// ` requires` and a constraint, if one comes next. Otherwise nothing.
    pub(super) fn requires_clause(&mut self) -> Option<Id> {
        if !self.input.eat("Q") {
            return Some(Tree::NOTHING);
        }
        let condition = self.constraint(Self::expression)?;
        Some(self.phrase(" requires %", &[condition]))
    }

    /// Reads a constraint, in which template parameters keep their mangled names.
    pub(super) fn constraint(&mut self, read: fn(&mut Self) -> Option<Id>) -> Option<Id> {
        let outer = mem::replace(&mut self.templates.in_constraint, true);
        let constraint = read(self)?;
        self.templates.in_constraint = outer;
        Some(constraint)
    }
}

impl Templates {
    fn meaning(&self, level: usize, index: usize) -> Option<Id> {
        self.levels.get(level)?.get(index).copied()
    }
}
