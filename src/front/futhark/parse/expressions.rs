//! The right-hand sides of statements.

use super::{Parser, literal};
use crate::error::Result;
use crate::front::futhark::syntax::*;
use crate::ir::{Prim, Scalar};

impl<'a> Parser<'a> {
    pub(super) fn expression(&mut self) -> Result<Expression<'a>> {
        if let Some(name) = self.maybe_name() {
            return self.after_variable(name);
        }
        if self.cursor.at("[") {
            let rows = self.list("[", "]", Self::operand)?;
            self.cursor.expect(":")?;
            self.after("[]", Self::ty)?;
            return Ok(Expression::Array(ArrayOp::Literal(rows)));
        }
        if self.cursor.at("()") || literal(self.cursor.peek()).is_some() {
            return self.operand().map(Expression::Operand);
        }
        match self.cursor.word("an expression")? {
            "if" => self.conditional(),
            "match" => self.cases(),
            "loop" => self.repetition(),
            "apply" => self.application(),
            "with_acc" => self.within("(", ")", Self::with_acc),
            kind @ ("map" | "redomap" | "scanomap" | "screma" | "scatter" | "hist" | "streamSeq" | "flatmap") => {
                self.within("(", ")", |parser| parser.soac(kind))
            }
            kind @ ("sext" | "zext" | "fpconv" | "fptoui" | "fptosi" | "uitofp" | "sitofp" | "itob" | "btoi"
            | "ftob" | "btof" | "fptobits" | "bitstofp") => {
                self.prim()?;
                let operand = self.operand()?;
                self.cursor.expect_keyword("to")?;
                Ok(Expression::Convert(kind, operand, self.prim()?))
            }
            "concat" => {
                let axis = self.after("@", |parser| parser.cursor.number())?;
                self.after("(", Self::operand)?;
                Ok(Expression::Array(ArrayOp::Concat(axis, self.list(",", ")", Self::name)?)))
            }
            name if self.cursor.at("(") => self.within("(", ")", |parser| parser.arguments_of(name)),
            name => Ok(Expression::Primitive(name, vec![self.operand()?])),
        }
    }

    /// What stands in the parentheses of an operation that is written like a call.
    fn arguments_of(&mut self, name: &'a str) -> Result<Expression<'a>> {
        let array = Expression::Array;
        Ok(match name {
            "opaque" => Expression::Opaque(self.operand()?),
            "trace" => {
                self.cursor.string()?;
                Expression::Operand(self.after(",", Self::operand)?)
            }
            "user_param" => Expression::UserParam(self.cursor.word("a name")?, self.after(",", Self::operand)?),
            "update_acc" | "update_acc_unsafe" => Expression::UpdateAcc {
                accumulator: self.name()?,
                index: self.after(",", Self::operands)?,
                values: self.after(",", Self::operands)?,
            },
            "iota8" | "iota16" | "iota32" | "iota64" => array(ArrayOp::Iota {
                count: self.operand()?,
                start: self.after(",", Self::operand)?,
                step: self.after(",", Self::operand)?,
            }),
            "copy" => array(ArrayOp::Replicate(Vec::new(), self.operand()?)),
            "replicate" => array(ArrayOp::Replicate(self.shape()?, self.after(",", Self::operand)?)),
            "manifest" => array(ArrayOp::Replicate(Vec::new(), Operand::Var(self.permuted()?.0))),
            "rearrange" => self.permuted().map(|(source, order)| array(ArrayOp::Rearrange(source, order)))?,
            "scratch" => {
                self.prim()?;
                while self.cursor.eat(",") {
                    self.operand()?;
                }
                array(ArrayOp::Scratch)
            }
            "coerce" => {
                self.shape()?;
                Expression::Operand(self.after(",", Self::operand)?)
            }
            "reshape" => self.reshape()?,
            _ => Expression::Primitive(name, vec![self.operand()?, self.after(",", Self::operand)?]),
        })
    }

    /// An array and an order of its axes. Versions differ in which comes first.
    fn permuted(&mut self) -> Result<(Name<'a>, Vec<usize>)> {
        if let Some(array) = self.maybe_name() {
            return Ok((array, self.after(",", |parser| parser.numbers("(", ")"))?));
        }
        let order = self.numbers("(", ")")?;
        Ok((self.after(",", Self::name)?, order))
    }

    fn reshape(&mut self) -> Result<Expression<'a>> {
        let Some(array) = self.maybe_name() else {
            self.shape()?;
            return Ok(Expression::Array(ArrayOp::Reshape(self.after(",", Self::name)?)));
        };
        self.cursor.expect(",")?;
        let renames = self.list("(", ";", |parser| {
            parser.cursor.number()?;
            let replaced = parser.after("::", |parser| parser.cursor.number())?;
            Ok(parser.after("=>", Self::shape)?.len() == 1 && replaced == 1)
        })?;
        self.within("", ")", Self::shape)?;
        let same = !renames.contains(&false);
        Ok(if same { Expression::Operand(Operand::Var(array)) } else { Expression::Array(ArrayOp::Reshape(array)) })
    }

    /// A variable alone, indexed or updated.
    fn after_variable(&mut self, array: Name<'a>) -> Result<Expression<'a>> {
        let update = self.cursor.keyword("with");
        if !update && !self.cursor.at("[") {
            return Ok(Expression::Operand(Operand::Var(array)));
        }
        let checked = self.cursor.eat("?");
        let mut flat = None;
        let mut slice = Vec::new();
        self.list("[", "]", |parser| {
            let mut start = parser.operand()?;
            if slice.is_empty() && flat.is_none() && parser.cursor.eat(";") {
                flat = Some(FlatSlice { offset: start, axes: Vec::new() });
                start = parser.operand()?;
            }
            match &mut flat {
                Some(flat) => flat.axes.push((start, parser.after(":", Self::operand)?)),
                None if parser.cursor.eat(":+") => slice.push(Axis::Range {
                    start,
                    count: parser.operand()?,
                    stride: parser.after("*", Self::operand)?,
                }),
                None => slice.push(Axis::At(start)),
            }
            Ok(())
        })?;
        Ok(Expression::Array(match (flat, update) {
            (None, false) => ArrayOp::Index(array, slice),
            (None, true) => ArrayOp::Update { array, slice, value: self.after("=", Self::operand)?, checked },
            (Some(flat), false) => ArrayOp::FlatIndex(array, flat),
            (Some(flat), true) => ArrayOp::FlatUpdate(array, flat, self.after("=", Self::name)?),
        }))
    }

    fn skip_branch_sort(&mut self) {
        _ = self.cursor.keyword("<fallback>") || self.cursor.keyword("<equiv>");
    }

    fn conditional(&mut self) -> Result<Expression<'a>> {
        self.skip_branch_sort();
        let subjects = vec![self.operand()?];
        self.cursor.expect_keyword("then")?;
        let cases = vec![(vec![Some(Scalar::from_bits(Prim::Bool, 1))], self.branch()?)];
        self.cursor.expect_keyword("else")?;
        let default = self.branch()?;
        self.after(":", Self::types)?;
        Ok(Expression::Match { subjects, cases, default })
    }

    fn cases(&mut self) -> Result<Expression<'a>> {
        self.skip_branch_sort();
        let subjects = self.operands()?;
        let mut cases = Vec::new();
        while self.cursor.keyword("case") {
            let pattern = self.braces(|parser| (!parser.cursor.keyword("_")).then(|| parser.constant()).transpose())?;
            cases.push((pattern, self.after("->", Self::branch)?));
        }
        self.cursor.expect_keyword("default")?;
        let default = self.after("->", Self::branch)?;
        self.after(":", Self::types)?;
        Ok(Expression::Match { subjects, cases, default })
    }

    fn repetition(&mut self) -> Result<Expression<'a>> {
        let params = self.braces(Self::binder)?;
        let initial = self.after("=", Self::operands)?;
        let form = if self.cursor.keyword("for") {
            LoopForm::For { index: self.binder()?.name, end: self.after("<", Self::operand)? }
        } else if self.cursor.keyword("while") {
            LoopForm::While(self.name()?)
        } else {
            return Err(self.cursor.expected("`for` or `while`"));
        };
        self.cursor.expect_keyword("do")?;
        Ok(Expression::Loop { params, initial, form, body: self.within("{", "}", Self::body)? })
    }

    fn application(&mut self) -> Result<Expression<'a>> {
        self.cursor.keyword("<unsafe>");
        let callee = self.cursor.word("a function's name")?;
        self.uses.callees.push(callee);
        let arguments = self.list("(", ")", |parser| {
            // This may take the first character of a name instead of a mark of consumption, but leaves the tag.
            parser.cursor.eat("*");
            parser.operand()
        })?;
        self.after(":", Self::types)?;
        Ok(Expression::Apply(callee, arguments))
    }
}
