//! The operations that take lambdas.

use super::Parser;
use crate::error::Result;
use crate::front::futhark::syntax::*;

impl<'a> Parser<'a> {
    pub(super) fn soac(&mut self, kind: &str) -> Result<Expression<'a>> {
        let width = self.operand()?;
        let inputs = self.within(",", ",", Self::operands)?;
        let (form, lambda) = match kind {
            "scatter" => (SoacForm::Scatter(self.scatter_destinations()?), self.lambda()?),
            "hist" => (SoacForm::Scatter(self.braces(Self::histogram)?), self.after(",", Self::lambda)?),
            "streamSeq" => (SoacForm::Stream(self.operands()?), self.after(",", Self::lambda)?),
            "flatmap" => (SoacForm::FlatMap, self.lambda()?),
            _ => {
                let lambda = self.lambda()?;
                let scans = self.operators_if(matches!(kind, "scanomap" | "screma"))?;
                let reductions = self.operators_if(matches!(kind, "redomap" | "screma"))?;
                let post = self.cursor.eat(",").then(|| self.lambda()).transpose()?;
                (SoacForm::Screma { scans, reductions, post }, lambda)
            }
        };
        Ok(Expression::Soac(Box::new(Soac { width, inputs, lambda, form })))
    }

    pub(super) fn with_acc(&mut self) -> Result<Expression<'a>> {
        let destinations = self.braces(|parser| {
            let shape = parser.after("(", Self::shape)?;
            let arrays = parser.after(",", |parser| parser.braces(Self::name))?;
            let operator = parser.cursor.eat(",").then(|| parser.within("(", ")", Self::operator)).transpose()?;
            parser.cursor.expect(")")?;
            Ok(Destination { shape, arrays, operator, writes: 0 })
        })?;
        Ok(Expression::WithAcc(destinations, self.after(",", Self::lambda)?))
    }

    fn lambda(&mut self) -> Result<Lambda<'a>> {
        if self.cursor.keyword("nilFn") {
            return Ok(Lambda::default());
        }
        self.cursor.expect("\\")?;
        let params = self.braces(Self::binder)?;
        Ok(Lambda { params, results: self.after(":", Self::types)?, body: self.after("->", Self::body)? })
    }

    fn operators_if(&mut self, present: bool) -> Result<Vec<Operator<'a>>> {
        if present { self.after(",", |parser| parser.braces(Self::operator)) } else { Ok(Vec::new()) }
    }

    fn operator(&mut self) -> Result<Operator<'a>> {
        let commutative = self.cursor.keyword("commutative");
        Ok(Operator { lambda: self.lambda()?, neutral: self.after(",", Self::operands)?, commutative })
    }

    fn scatter_destinations(&mut self) -> Result<Vec<Destination<'a>>> {
        let mut destinations = Vec::new();
        while self.cursor.eat("(") {
            let shape = self.shape()?;
            let writes = self.after(",", |parser| parser.cursor.number())?;
            let array = self.within(",", ")", Self::name)?;
            self.cursor.expect(",")?;
            destinations.push(Destination { shape, arrays: vec![array], operator: None, writes });
        }
        Ok(destinations)
    }

    fn histogram(&mut self) -> Result<Destination<'a>> {
        let shape = self.shape()?;
        let _race_factor = self.after(",", Self::operand)?;
        let arrays = self.after(",", |parser| parser.braces(Self::name))?;
        let neutral = self.after(",", Self::operands)?;
        let operator = Operator { lambda: self.after(",", Self::lambda)?, neutral, commutative: true };
        Ok(Destination { shape, arrays, operator: Some(operator), writes: 1 })
    }
}
