//! Lambdas and other unnamed types, and the declarations of template parameters.

use super::names::Role;
use super::{Cursor, Id, Node, Parser, Tree};

/// How many template parameters of each kind were given a name. A symbol does not hold their own.
#[derive(Default)]
pub struct InventedNames {
    types: usize,
    values: usize,
    templates: usize,
}

/// The next of `$T`, `$T0`, `$T1` and so on.
fn invent_name(stem: &str, count: &mut usize) -> String {
    let name = match count.checked_sub(1) {
        Some(number) => format!("{stem}{number}"),
        None => stem.to_owned(),
    };
    *count += 1;
    name
}

impl Cursor<'_> {
    /// Whether a `<template-param-decl>` comes next.
    pub fn is_at_parameter_declaration(&self) -> bool {
        matches!(self.ahead(), [b'T', b'y' | b'k' | b'n' | b't' | b'p', ..])
    }
}

impl Parser<'_, '_> {
    /// `<unnamed-type-name>`.
    pub(super) fn unnamed_type(&mut self, role: Role) -> Option<Id> {
        // The arguments of the entity's scopes are not what a lambda's parameters refer to.
        if role == Role::Entity {
            self.templates.levels.clear();
        }
        match self.input.take(2)? {
            "Ut" => self.within("'unnamed%'", Self::ordinal),
            "Ub" => {
                self.ordinal()?;
                Some(self.text("'block-literal'"))
            }
            "Ul" => {
                let signature = self.lambda_signature()?;
                let ordinal = self.ordinal()?;
                Some(self.phrase("'lambda%'%", &[ordinal, signature]))
            }
            _ => None,
        }
    }

    /// A lambda as a value, after its `LUl`.
    pub(super) fn lambda_expression(&mut self) -> Option<Id> {
        let signature = self.lambda_signature()?;
        self.ordinal()?;
        Some(self.phrase("[]%{...}", &[signature]))
    }

    /// The number of an unnamed type in its scope. The first has none.
    fn ordinal(&mut self) -> Option<Id> {
        let digits = self.input.digits();
        self.input.expect("_")?;
        Some(self.text(digits))
    }

    /// `<lambda-sig>`, and the `E` after it.
    fn lambda_signature(&mut self) -> Option<Id> {
        let level = self.templates.levels.len();
        let outer_level = self.templates.lambda_level.replace(level);

        let mut head = Tree::NOTHING;
        if self.input.is_at_parameter_declaration() {
            head = self.template_head()?;
        }
        let head_constraint = self.requires_clause()?;
        let parameters = self.parameters(|input| input.is_at("E") || input.is_at("Q"))?;
        let constraint = self.requires_clause()?;
        self.input.expect("E")?;

        self.templates.levels.truncate(level);
        self.templates.lambda_level = outer_level;
        Some(self.phrase("%%(%)%", &[head, head_constraint, parameters, constraint]))
    }

    /// Declarations of template parameters, which make a new level. The caller removes that.
    fn template_head(&mut self) -> Option<Id> {
        let level = self.templates.levels.len();
        self.templates.levels.push(Vec::new());
        let declarations = self.sequence(
            |input| !input.is_at_parameter_declaration(),
            |parser| parser.parameter_declaration(Some(level)),
        )?;
        let declarations = self.tree.add(Node::List(declarations));
        Some(self.phrase("<%>", &[declarations]))
    }

    /// `<template-param-decl>`. With a `level`, later references to it there get its name.
    pub(super) fn parameter_declaration(&mut self, level: Option<usize>) -> Option<Id> {
        let is_pack = self.input.eat("Tp");
        let code = self.input.take(2)?;
        let name = match code {
            "Ty" | "Tk" => invent_name("$T", &mut self.invented.types),
            "Tn" => invent_name("$N", &mut self.invented.values),
            "Tt" => invent_name("$TT", &mut self.invented.templates),
            _ => return None,
        };
        let mut name = self.text(name);
        if let Some(level) = level {
            self.templates.levels.get_mut(level)?.push(name);
        }
        if is_pack {
            name = self.phrase("...%", &[name]);
        }

        self.nested(|parser| match code {
            "Ty" => Some(parser.phrase("typename %", &[name])),
            "Tk" => {
                let concept = parser.constraint(Self::mentioned_name)?;
                Some(parser.phrase("% %", &[concept, name]))
            }
            "Tn" => {
                let of_type = parser.any_type()?;
                Some(parser.tree.add(Node::Declaration { of_type, name }))
            }
            _ => parser.template_template_parameter(name),
        })
    }

    fn template_template_parameter(&mut self, name: Id) -> Option<Id> {
        let level = self.templates.levels.len();
        let head = self.template_head()?;
        let constraint = self.requires_clause()?;
        self.input.expect("E")?;
        self.templates.levels.truncate(level);
        Some(self.phrase("template% typename %%", &[head, name, constraint]))
    }
}
