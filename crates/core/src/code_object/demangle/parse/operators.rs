//! The operators that a function can be named after, and how expressions write them.

use std::mem;

use super::names::Role;
use super::{Cursor, Id, Parser, Precedence};

/// Where an operator's operands go.
#[derive(Clone, Copy)]
pub enum Form {
    /// `-a`.
    Prefix,
    /// `++a` or `a++`.
    Step,
    /// `a + b`.
    Infix(Precedence),
    /// It has a production of its own, as calls do.
    Special,
}

/// An operator of C++.
#[derive(Clone, Copy)]
pub struct Operator {
    pub symbol: &'static str,
    pub form: Form,
}

impl Operator {
    fn with_code(code: &[u8]) -> Option<Self> {
        let operator = |symbol, form| Some(Self { symbol, form });
        let infix = |symbol, precedence| operator(symbol, Form::Infix(precedence));
        match code {
            b"ps" => operator("+", Form::Prefix),
            b"ng" => operator("-", Form::Prefix),
            b"ad" => operator("&", Form::Prefix),
            b"de" => operator("*", Form::Prefix),
            b"co" => operator("~", Form::Prefix),
            b"nt" => operator("!", Form::Prefix),
            b"pp" => operator("++", Form::Step),
            b"mm" => operator("--", Form::Step),
            b"ds" => infix(".*", Precedence::MemberPointer),
            b"pm" => infix("->*", Precedence::MemberPointer),
            b"ml" => infix("*", Precedence::Product),
            b"dv" => infix("/", Precedence::Product),
            b"rm" => infix("%", Precedence::Product),
            b"pl" => infix("+", Precedence::Sum),
            b"mi" => infix("-", Precedence::Sum),
            b"ls" => infix("<<", Precedence::Shift),
            b"rs" => infix(">>", Precedence::Shift),
            b"ss" => infix("<=>", Precedence::ThreeWay),
            b"lt" => infix("<", Precedence::Relation),
            b"gt" => infix(">", Precedence::Relation),
            b"le" => infix("<=", Precedence::Relation),
            b"ge" => infix(">=", Precedence::Relation),
            b"eq" => infix("==", Precedence::Equality),
            b"ne" => infix("!=", Precedence::Equality),
            b"an" => infix("&", Precedence::BitAnd),
            b"eo" => infix("^", Precedence::BitXor),
            b"or" => infix("|", Precedence::BitOr),
            b"aa" => infix("&&", Precedence::And),
            b"oo" => infix("||", Precedence::Or),
            b"aS" => infix("=", Precedence::Assignment),
            b"mL" => infix("*=", Precedence::Assignment),
            b"dV" => infix("/=", Precedence::Assignment),
            b"rM" => infix("%=", Precedence::Assignment),
            b"pL" => infix("+=", Precedence::Assignment),
            b"mI" => infix("-=", Precedence::Assignment),
            b"lS" => infix("<<=", Precedence::Assignment),
            b"rS" => infix(">>=", Precedence::Assignment),
            b"aN" => infix("&=", Precedence::Assignment),
            b"eO" => infix("^=", Precedence::Assignment),
            b"oR" => infix("|=", Precedence::Assignment),
            b"cm" => infix(",", Precedence::Comma),
            b"cl" => operator("()", Form::Special),
            b"ix" => operator("[]", Form::Special),
            b"pt" => operator("->", Form::Special),
            b"qu" => operator("?", Form::Special),
            b"nw" => operator(" new", Form::Special),
            b"na" => operator(" new[]", Form::Special),
            b"dl" => operator(" delete", Form::Special),
            b"da" => operator(" delete[]", Form::Special),
            b"aw" => operator(" co_await", Form::Special),
            _ => None,
        }
    }
}

impl Cursor<'_> {
    /// Reads an operator's two letters, if they come next.
    pub fn operator(&mut self) -> Option<Operator> {
        let operator = Operator::with_code(self.ahead().get(..2)?)?;
        self.take(2)?;
        Some(operator)
    }
}

impl Parser<'_, '_> {
    /// `<operator-name>`.
    pub(super) fn operator_name(&mut self, role: Role) -> Option<Id> {
        if let Some(operator) = self.input.operator() {
            let symbol = self.text(operator.symbol);
            return Some(self.phrase("operator%", &[symbol]));
        }
        match self.input.take(2)?.as_bytes() {
            b"cv" => self.conversion_operator(role),
            b"li" => self.within("operator\"\" %", Self::source_name),
            // A vendor's operator, with its number of operands.
            [b'v', b'0'..=b'9'] => self.within("operator %", Self::source_name),
            _ => None,
        }
    }

    fn conversion_operator(&mut self, role: Role) -> Option<Id> {
        let in_conversion = mem::replace(&mut self.templates.in_conversion, true);
        let arguments_come_later = self.templates.arguments_come_later;
        self.templates.arguments_come_later |= role == Role::Entity;
        let name = self.within("operator %", Self::any_type)?;
        self.templates.in_conversion = in_conversion;
        self.templates.arguments_come_later = arguments_come_later;
        Some(name)
    }
}
