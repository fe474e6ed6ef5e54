//! The names of functions, variables and classes, with their scopes.

use std::mem;

use super::{Id, Node, Parser, Tree};

/// How compilers start the name of a namespace that has none.
const ANONYMOUS_NAMESPACE: &str = "_GLOBAL__N";

/// Why a name is in a symbol.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It is what an encoding is about, so template parameters refer to its arguments.
    Entity,
    /// It is a type, or a part of an expression.
    Mention,
}

/// What a function's name says about the rest of its encoding.
pub struct NameTraits {
    pub role: Role,
    /// Its last part is template arguments, so the result type follows.
    pub is_template: bool,
    /// It is a constructor, a destructor or a conversion.
    pub has_no_result: bool,
    /// Its first parameter is declared with `this`.
    pub has_explicit_object: bool,
    /// Such as ` const`.
    pub qualifiers: &'static str,
    /// ` &`, ` &&` or nothing.
    pub reference: &'static str,
}

impl NameTraits {
    /// The traits of a name that is yet to be read.
    pub fn new(role: Role) -> Self {
        Self {
            role,
            is_template: false,
            has_no_result: false,
            has_explicit_object: false,
            qualifiers: "",
            reference: "",
        }
    }
}

impl Parser<'_, '_> {
    /// A `<name>` that is not followed by a function's type.
    pub(super) fn mentioned_name(&mut self) -> Option<Id> {
        self.name(&mut NameTraits::new(Role::Mention))
    }

    /// `<name>`.
    pub(super) fn name(&mut self, traits: &mut NameTraits) -> Option<Id> {
        if self.input.eat("N") {
            return self.nested_name(traits);
        }
        if self.input.eat("Z") {
            return self.nested(|parser| parser.local_name(traits));
        }

        let scope = self.input.eat("St").then(|| self.text("std"));
        let mut module = None;
        if self.input.is_at("S") {
            let earlier = self.substitution()?;
            if !self.is_module(earlier) {
                return self.entity_arguments(earlier, traits);
            }
            module = Some(earlier);
        }
        self.unscoped_name(scope, module, traits)
    }

    /// An `<unscoped-name>` after any `St` and module, with its template arguments if it has some.
    pub(super) fn unscoped_name(
        &mut self,
        scope: Option<Id>,
        module: Option<Id>,
        traits: &mut NameTraits,
    ) -> Option<Id> {
        let name = self.unqualified_name(scope, module, traits)?;
        if !self.input.is_at("I") {
            return Some(name);
        }
        self.substitutions.push(name);
        self.entity_arguments(name, traits)
    }

    fn entity_arguments(&mut self, template: Id, traits: &mut NameTraits) -> Option<Id> {
        traits.is_template = true;
        self.instance(template, traits.role)
    }

    /// `<nested-name>`, after its `N`.
    fn nested_name(&mut self, traits: &mut NameTraits) -> Option<Id> {
        traits.has_explicit_object = self.input.eat("H");
        traits.qualifiers = self.input.qualifiers();
        let reference = self.input.eat_one_of(&[("R", " &"), ("O", " &&")]);
        traits.reference = reference.unwrap_or_default();

        let mut prefix = None;
        let mut module = None;
        loop {
            traits.is_template = false;
            let longer = match (self.input.ahead(), prefix) {
                ([b'I', ..], Some(template)) => self.entity_arguments(template, traits)?,
                ([b'T', ..], None) => self.template_parameter()?,
                ([b'D', b't' | b'T', ..], None) => self.decltype()?,
                // What is substituted does not become a substitution again.
                ([b'S', b't', ..], None) => {
                    self.input.expect("St")?;
                    prefix = Some(self.text("std"));
                    continue;
                }
                ([b'S', ..], _) => {
                    let earlier = self.substitution()?;
                    if self.is_module(earlier) {
                        module = Some(earlier);
                    } else if prefix.replace(earlier).is_some() {
                        return None;
                    }
                    continue;
                }
                _ => self.unqualified_name(prefix, module.take(), traits)?,
            };
            // This marks a variable whose initialiser holds a lambda.
            self.input.eat("M");
            if self.input.eat("E") {
                return Some(longer);
            }
            self.substitutions.push(longer);
            prefix = Some(longer);
        }
    }

    /// `<local-name>`, after its `Z`.
    fn local_name(&mut self, traits: &mut NameTraits) -> Option<Id> {
        let function = self.encoding()?;
        self.input.expect("E")?;
        let name = if self.input.eat("s") {
            self.text("string literal")
        } else {
            // This says which parameter's default argument the name is in.
            if self.input.eat("d") {
                self.input.index(10)?;
            }
            self.local_entity(traits)?
        };
        self.skip_discriminator();
        Some(self.phrase("%::%", &[function, name]))
    }

    /// The name inside a function, which knows no template parameters but its own.
    fn local_entity(&mut self, traits: &mut NameTraits) -> Option<Id> {
        if traits.role == Role::Entity {
            return self.name(traits);
        }
        let outer = mem::take(&mut self.templates.levels);
        let name = self.name(traits)?;
        self.templates.levels = outer;
        Some(name)
    }

    /// Any `<discriminator>`, which tells apart the local names that are spelt alike.
    fn skip_discriminator(&mut self) {
        match self.input.ahead() {
            [b'_', b'0'..=b'9', ..] => {
                self.input.take(2);
            }
            [b'_', b'_', b'0'..=b'9', ..] => {
                self.input.eat("__");
                self.input.digits();
                self.input.eat("_");
            }
            _ => {}
        }
    }

    /// `<unqualified-name>`, joined to its scope.
    fn unqualified_name(
        &mut self,
        mut scope: Option<Id>,
        mut module: Option<Id>,
        traits: &mut NameTraits,
    ) -> Option<Id> {
        if self.input.is_at("W") {
            module = Some(self.module_name(module)?);
        }
        let is_friend = scope.is_some() && self.input.eat("F");
        // This marks internal linkage.
        self.input.eat("L");

        traits.has_no_result = matches!(self.input.ahead(), [b'C' | b'D', ..] | [b'c', b'v', ..]);
        let mut name = match self.input.ahead() {
            [b'0'..=b'9', ..] => self.source_name()?,
            [b'U', ..] => self.unnamed_type(traits.role)?,
            [b'D', b'C', ..] => self.structured_binding()?,
            [b'C' | b'D', ..] => {
                let class = scope?;
                scope = Some(self.unabbreviated(class));
                self.constructor_or_destructor(class)?
            }
            _ => self.operator_name(traits.role)?,
        };
        if let Some(module) = module {
            let suffix = self.phrase("@%", &[module]);
            name = self.tree.add(Node::Suffixed { name, suffix });
        }
        name = self.with_abi_tags(name)?;
        if is_friend {
            name = self.phrase("friend %", &[name]);
        }
        match scope {
            Some(scope) => Some(self.tree.add(Node::Scoped { scope, name })),
            None => Some(name),
        }
    }

    /// `<source-name>`.
    pub(super) fn source_name(&mut self) -> Option<Id> {
        let word = self.input.word()?;
        if word.starts_with(ANONYMOUS_NAMESPACE) {
            return Some(self.text("(anonymous namespace)"));
        }
        Some(self.text(word))
    }

    /// `name` with any `<abi-tags>` that come next.
    pub(super) fn with_abi_tags(&mut self, mut name: Id) -> Option<Id> {
        while self.input.eat("B") {
            let suffix = self.within("[abi:%]", Self::source_name)?;
            name = self.tree.add(Node::Suffixed { name, suffix });
        }
        Some(name)
    }

    fn structured_binding(&mut self) -> Option<Id> {
        self.input.expect("DC")?;
        let names = self.list_until("E", Self::source_name)?;
        Some(self.phrase("[%]", &[names]))
    }

    /// `<ctor-dtor-name>`.
    fn constructor_or_destructor(&mut self, class: Id) -> Option<Id> {
        let name = self.tree.add(Node::ConstructorOf(class));
        match self.input.take(2)?.as_bytes() {
            [b'C', b'1'..=b'5'] => Some(name),
            // An inherited constructor, with the base class that it comes from.
            b"CI" => {
                self.input.eat_one_of(&[("1", ()), ("2", ()), ("5", ())])?;
                self.any_type()?;
                Some(name)
            }
            [b'D', b'0'..=b'2' | b'4' | b'5'] => Some(self.phrase("~%", &[name])),
            _ => None,
        }
    }

    /// The parts of a `<module-name>` that follow `outer`.
    pub(super) fn module_name(&mut self, mut outer: Option<Id>) -> Option<Id> {
        while self.input.eat("W") {
            let pattern = match (self.input.eat("P"), outer) {
                (true, _) => "%:%",
                (false, Some(_)) => "%.%",
                (false, None) => "%%",
            };
            let part = self.source_name()?;
            let path = self.phrase(pattern, &[outer.unwrap_or(Tree::NOTHING), part]);
            let module = self.tree.add(Node::Module(path));
            self.substitutions.push(module);
            outer = Some(module);
        }
        outer
    }

    pub(super) fn is_module(&self, id: Id) -> bool {
        matches!(self.tree[id], Node::Module(_))
    }
}
