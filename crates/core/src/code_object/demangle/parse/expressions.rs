//! Expressions, as they appear in `decltype`, in template arguments and in constraints.
//!
//! An operand gets its parentheses here, where both its precedence and its operator's are known.

use super::operators::{Form, Operator};
use super::{Id, Node, Parser, Precedence, Tree};

/// Keywords whose operand is a type.
const OF_A_TYPE: [(&str, &str); 3] = [
    ("st", "sizeof (%)"),
    ("at", "alignof (%)"),
    ("ti", "typeid (%)"),
];

/// Keywords whose operand is an expression.
const OF_A_VALUE: [(&str, &str); 4] = [
    ("sz", "sizeof (%)"),
    ("az", "alignof (%)"),
    ("te", "typeid (%)"),
    ("nx", "noexcept (%)"),
];

const CASTS: [(&str, &str); 4] = [
    ("sc", "static_cast<%>(%)"),
    ("dc", "dynamic_cast<%>(%)"),
    ("cc", "const_cast<%>(%)"),
    ("rc", "reinterpret_cast<%>(%)"),
];

impl Parser<'_, '_> {
    /// `<expression>`.
    pub(super) fn expression(&mut self) -> Option<Id> {
        self.nested(|parser| match parser.input.ahead() {
            [b'L', ..] => parser.literal(),
            [b'T', ..] => parser.template_parameter(),
            [b'f', b'p', ..] | [b'f', b'L', b'0'..=b'9', ..] => parser.function_parameter(),
            [b'f', ..] => parser.fold(),
            [b'u', ..] => parser.vendor_expression(),
            [b'0'..=b'9', ..] | [b's', b'r', ..] | [b'o' | b'd', b'n', ..] => {
                parser.unresolved_name()
            }
            _ => parser.operator_expression(),
        })
    }

    fn operator_expression(&mut self) -> Option<Id> {
        if let Some(pattern) = self.input.eat_one_of(&OF_A_TYPE) {
            let operand = self.any_type()?;
            return Some(self.operation(Precedence::Unary, pattern, &[operand]));
        }
        if let Some(pattern) = self.input.eat_one_of(&OF_A_VALUE) {
            let operand = self.expression()?;
            return Some(self.operation(Precedence::Unary, pattern, &[operand]));
        }
        if let Some(pattern) = self.input.eat_one_of(&CASTS) {
            let parts = [self.any_type()?, self.expression()?];
            return Some(self.operation(Precedence::Postfix, pattern, &parts));
        }

        let operator = self.input.clone().operator();
        let code = self.input.take(2)?;
        let Some(Operator { symbol, form }) = operator else {
            return self.special_expression(code);
        };
        match form {
            Form::Prefix => self.prefix(symbol),
            Form::Step if self.input.eat("_") => self.prefix(symbol),
            Form::Step => {
                let parts = [self.operand(Precedence::Postfix)?, self.text(symbol)];
                Some(self.operation(Precedence::Postfix, "%%", &parts))
            }
            Form::Infix(precedence) => self.infix(symbol, precedence),
            Form::Special => self.special_expression(code),
        }
    }

    /// The rest of an expression that has a form of its own.
    fn special_expression(&mut self, code: &str) -> Option<Id> {
        match code {
            "cl" => self.call("%(%)"),
            "cp" => self.call("(%)(%)"),
            "cv" => self.conversion(),
            "dt" => self.member("%.%"),
            "pt" => self.member("%->%"),
            "ix" => self.subscript(),
            "qu" => self.conditional(),
            "nw" => self.allocation("new% %%"),
            "na" => self.allocation("new[]% %%"),
            "dl" => self.prefix("delete "),
            "da" => self.prefix("delete[] "),
            "aw" => self.prefix("co_await "),
            "tw" => self.within("throw %", Self::expression),
            "tr" => Some(self.text("throw")),
            "gs" => {
                let inner = self.expression()?;
                Some(self.operation(self.tree.precedence(inner), "::%", &[inner]))
            }
            "il" => self.braced_list(Tree::NOTHING),
            "tl" => self.typed_braced_list(),
            "sp" => self.expansion(),
            "sZ" if self.input.is_at("T") => self.within("sizeof...(%)", Self::expansion),
            "sZ" => self.within("sizeof... (%)", Self::function_parameter),
            "sP" => {
                let arguments = self.list_until("E", Self::template_argument)?;
                Some(self.phrase("sizeof... (%)", &[arguments]))
            }
            "so" => self.subobject(),
            "mc" => self.member_pointer_conversion(),
            "rq" => self.requirements(Tree::NOTHING),
            "rQ" => {
                let parameters = self.list_until("_", Self::any_type)?;
                let parameters = self.phrase(" (%)", &[parameters]);
                self.requirements(parameters)
            }
            _ => None,
        }
    }

    /// An expression, in parentheses if it binds more loosely than `loosest`.
    fn operand(&mut self, loosest: Precedence) -> Option<Id> {
        let operand = self.expression()?;
        Some(self.at_most(loosest, operand))
    }

    fn prefix(&mut self, symbol: &'static str) -> Option<Id> {
        let parts = [self.text(symbol), self.operand(Precedence::Postfix)?];
        Some(self.operation(Precedence::Unary, "%%", &parts))
    }

    fn infix(&mut self, symbol: &'static str, precedence: Precedence) -> Option<Id> {
        let left = self.expression()?;
        let right = self.expression()?;
        let sign = self.text(symbol);
        // Assignments group from the right, and all the others from the left.
        let parts = if precedence == Precedence::Assignment {
            let left = self.tighter_than(Precedence::Or, left);
            [left, sign, self.at_most(precedence, right)]
        } else {
            let left = self.at_most(precedence, left);
            [left, sign, self.tighter_than(precedence, right)]
        };
        let pattern = match precedence {
            Precedence::MemberPointer => "%%%",
            Precedence::Comma => "%% %",
            _ => "% % %",
        };
        let operation = self.operation(precedence, pattern, &parts);
        if matches!(symbol, ">" | ">>") {
            return Some(self.tree.add(Node::Greater(operation)));
        }
        Some(operation)
    }

    fn call(&mut self, pattern: &'static str) -> Option<Id> {
        let callee = self.expression()?;
        let arguments = self.list_until("E", Self::expression)?;
        Some(self.operation(Precedence::Postfix, pattern, &[callee, arguments]))
    }

    fn conversion(&mut self) -> Option<Id> {
        let target = self.any_type()?;
        let operands = match self.input.eat("_") {
            true => self.list_until("E", Self::expression)?,
            false => self.operand(Precedence::Assignment)?,
        };
        Some(self.operation(Precedence::Cast, "(%)(%)", &[target, operands]))
    }

    fn member(&mut self, pattern: &'static str) -> Option<Id> {
        let object = self.operand(Precedence::Postfix)?;
        let member = self.operand(Precedence::Primary)?;
        Some(self.operation(Precedence::Postfix, pattern, &[object, member]))
    }

    fn subscript(&mut self) -> Option<Id> {
        let array = self.operand(Precedence::Primary)?;
        let index = self.expression()?;
        Some(self.operation(Precedence::Postfix, "%[%]", &[array, index]))
    }

    fn conditional(&mut self) -> Option<Id> {
        let condition = self.operand(Precedence::Or)?;
        let if_true = self.expression()?;
        let if_false = self.operand(Precedence::Assignment)?;
        let parts = [condition, if_true, if_false];
        Some(self.operation(Precedence::Conditional, "% ? % : %", &parts))
    }

    fn allocation(&mut self, pattern: &'static str) -> Option<Id> {
        let placement = self.parenthesised_unless_empty("_")?;
        let allocated = self.any_type()?;
        let initialiser = if self.input.is_at("il") {
            self.expression()?
        } else {
            self.input.eat("pi");
            self.parenthesised_unless_empty("E")?
        };
        let parts = [placement, allocated, initialiser];
        Some(self.operation(Precedence::Unary, pattern, &parts))
    }

    fn parenthesised_unless_empty(&mut self, end: &str) -> Option<Id> {
        if self.input.eat(end) {
            return Some(Tree::NOTHING);
        }
        let values = self.list_until(end, Self::expression)?;
        Some(self.phrase("(%)", &[values]))
    }

    fn expansion(&mut self) -> Option<Id> {
        let pattern = self.expression()?;
        Some(self.tree.add(Node::Expansion(pattern)))
    }

    fn fold(&mut self) -> Option<Id> {
        let code = self.input.take(2)?;
        let operator = self.input.operator()?;
        let sign = self.text(operator.symbol);
        match code {
            "fl" => {
                let pack = self.expansion()?;
                Some(self.phrase("(... % (%))", &[sign, pack]))
            }
            "fr" => {
                let pack = self.expansion()?;
                Some(self.phrase("((%) % ...)", &[pack, sign]))
            }
            "fL" => {
                let first = self.operand(Precedence::Cast)?;
                let pack = self.expansion()?;
                Some(self.phrase("(% % ... % (%))", &[first, sign, sign, pack]))
            }
            "fR" => {
                let pack = self.expansion()?;
                let last = self.operand(Precedence::Cast)?;
                Some(self.phrase("((%) % ... % %)", &[pack, sign, sign, last]))
            }
            _ => None,
        }
    }

    /// `<function-param>`. Only its position is printed.
    fn function_parameter(&mut self) -> Option<Id> {
        if self.input.eat("fpT") {
            return Some(self.text("this"));
        }
        if self.input.eat("fL") {
            self.input.number()?;
            self.input.expect("p")?;
        } else {
            self.input.expect("fp")?;
        }
        self.input.qualifiers();
        let position = self.input.digits();
        self.input.expect("_")?;
        let position = self.text(position);
        Some(self.phrase("fp%", &[position]))
    }

    /// A built-in function, such as `__is_same(T, U)`.
    fn vendor_expression(&mut self) -> Option<Id> {
        self.input.expect("u")?;
        let name = self.source_name()?;
        let arguments = self.list_until("E", Self::template_argument)?;
        Some(self.operation(Precedence::Postfix, "%(%)", &[name, arguments]))
    }

    /// The body of a `requires` expression.
    fn requirements(&mut self, parameters: Id) -> Option<Id> {
        let requirements = self.sequence(|input| input.eat("E"), Self::requirement)?;
        let requirements = self.tree.add(Node::Run(requirements));
        Some(self.phrase("requires% {% }", &[parameters, requirements]))
    }

    /// `<requirement>`.
    fn requirement(&mut self) -> Option<Id> {
        match self.input.take(1)? {
            "T" => self.within(" typename %;", Self::any_type),
            "Q" => self.within(" requires %;", Self::expression),
            "X" => self.expression_requirement(),
            _ => None,
        }
    }

    fn expression_requirement(&mut self) -> Option<Id> {
        let expression = self.expression()?;
        let is_noexcept = self.input.eat("N");
        let has_concept = self.input.eat("R");
        let concept = match has_concept {
            true => self.within(" -> %", Self::mentioned_name)?,
            false => Tree::NOTHING,
        };
        let pattern = match (is_noexcept, has_concept) {
            (true, _) => " {%} noexcept%;",
            (false, true) => " {%}%;",
            (false, false) => " %%;",
        };
        Some(self.phrase(pattern, &[expression, concept]))
    }
}
