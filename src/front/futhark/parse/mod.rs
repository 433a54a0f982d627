//! Parses IR text. The text names no version, but no two versions give one spelling different meanings.

mod cursor;
mod entries;
mod expressions;
mod soacs;

use std::borrow::Cow;
use std::mem;

use super::Remarks;
use super::origins::PRELUDE;
use super::syntax::*;
use crate::check::NESTING_LIMIT;
use crate::error::{Code, Result};
use crate::ir::{Prim, Scalar};
use cursor::Cursor;

pub fn program(text: &str) -> Result<(Program<'_>, Remarks)> {
    let (uses, landmarks, depth, remarks) = Default::default();
    let mut parser = Parser { cursor: Cursor::new(text), uses, landmarks, depth, remarks };
    Ok((parser.program()?, parser.remarks))
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    /// Those of the top-level item being read.
    uses: Uses<'a>,
    /// The location of each assert so far that is not in the prelude.
    landmarks: Vec<Cow<'a, str>>,
    depth: usize,
    remarks: Remarks,
}

impl<'a> Parser<'a> {
    fn program(&mut self) -> Result<Program<'a>> {
        if self.cursor.keyword("name_source") {
            self.braces(|parser| parser.cursor.number())?;
        }
        let types = if self.cursor.keyword("types") { self.block_of(Self::type_declaration)? } else { Vec::new() };
        let mut program = Program { types, constants: Vec::new(), functions: Vec::new() };
        while self.at_statement() {
            program.constants.push((self.statement()?, mem::take(&mut self.uses)));
        }
        while !self.cursor.at_end() {
            program.functions.push(self.function()?);
        }
        Ok(program)
    }

    fn function(&mut self) -> Result<Function<'a>> {
        let attributes = self.cursor.attributes()?;
        let place = self.cursor.place();
        let entry = match self.cursor.word_as(|word| ["fun", "entry"].contains(&word).then_some(word)) {
            Some("entry") => Some(self.signature(&attributes)?),
            Some(_) => None,
            None => return Err(self.cursor.expected("`fun` or `entry`")),
        };
        let name = self.cursor.word("a function's name")?;
        let params = self.list("(", ")", Self::binder)?;
        let results = self.after(":", Self::types)?;
        self.cursor.expect("=")?;
        let body = self.within("{", "}", Self::body)?;
        Ok(Function { name, entry, params, results, body, uses: mem::take(&mut self.uses), place })
    }

    fn at_statement(&self) -> bool {
        self.cursor.at("\"") || self.cursor.peek() == "let"
    }

    fn body(&mut self) -> Result<Body<'a>> {
        let mut statements = Vec::new();
        while self.at_statement() {
            statements.push(self.statement()?);
        }
        if !statements.is_empty() {
            self.cursor.expect_keyword("in")?;
        }
        Ok(Body { statements, results: self.braces(Self::result)? })
    }

    /// A branch with no statements has one pair of braces, not two.
    fn branch(&mut self) -> Result<Body<'a>> {
        self.cursor.expect("{")?;
        if !self.at_statement() && !self.cursor.at("{") {
            return Ok(Body { statements: Vec::new(), results: self.list("", "}", Self::result)? });
        }
        self.within("", "}", Self::body)
    }

    fn result(&mut self) -> Result<Operand<'a>> {
        self.annotations()?;
        self.operand()
    }

    fn statement(&mut self) -> Result<Statement<'a>> {
        let mut provenance = if self.cursor.at("\"") { Some(self.cursor.string()?) } else { None };
        let place = self.cursor.place();
        self.cursor.expect_keyword("let")?;
        let pattern = self.braces(Self::binder)?;
        self.cursor.expect("=")?;
        let attributes = self.annotations()?;
        let first_landmark = self.landmarks.len();
        let expression = if self.cursor.keyword("assert") {
            let assert = self.within("(", ")", |parser| parser.assert(&mut provenance))?;
            self.landmarks.extend(provenance.clone().filter(|at| !at.starts_with(PRELUDE) && at.contains(':')));
            assert
        } else {
            self.nested(Self::expression)?
        };
        let landmark = self.landmarks.get(first_landmark).cloned();
        let statement = Statement { pattern, expression, place, provenance, landmark };
        self.remarks.warnings.extend(warning(&statement, &attributes));
        Ok(statement)
    }

    fn assert(&mut self, provenance: &mut Option<Cow<'a, str>>) -> Result<Expression<'a>> {
        let condition = self.operand()?;
        self.cursor.expect(",")?;
        let message = self.braces(|parser| {
            if parser.cursor.at("\"") {
                return Ok(MessagePart::Text(parser.cursor.string()?));
            }
            let value = parser.operand()?;
            parser.after(":", Self::prim)?;
            Ok(MessagePart::Value(value))
        })?;
        if self.cursor.eat(",") {
            *provenance = Some(self.cursor.string()?);
        }
        Ok(Expression::Assert(condition, message))
    }

    /// Gives the attributes, and skips the certificates.
    fn annotations(&mut self) -> Result<Vec<&'a str>> {
        let attributes = self.cursor.attributes()?;
        if self.cursor.at("#{") {
            self.list("#{", "}", Self::name)?;
        }
        Ok(attributes)
    }

    fn binder(&mut self) -> Result<Binder<'a>> {
        self.cursor.attributes()?;
        let name = self.cursor.word_as(variable).ok_or_else(|| self.cursor.expected("a variable"))?;
        Ok(Binder { name, ty: self.after(":", Self::ty)? })
    }

    fn types(&mut self) -> Result<Vec<Type<'a>>> {
        self.braces(|parser| {
            let ty = parser.ty()?;
            // What a result may alias is inferred from the function's body instead.
            if parser.cursor.eat("#") {
                parser.list("(", ")", |parser| parser.numbers("[", "]"))?;
            }
            Ok(ty)
        })
    }

    fn ty(&mut self) -> Result<Type<'a>> {
        let unique = self.cursor.eat("*");
        let shape = self.shape()?;
        if !self.cursor.keyword("acc") {
            return Ok(Type { unique, shape, elem: self.prim()?, accumulator: None });
        }
        let certificate = self.after("(", Self::name)?;
        self.after(",", Self::shape)?;
        self.after(",", |parser| parser.nested(Self::types))?;
        self.cursor.expect(")")?;
        Ok(Type { unique, shape, elem: Prim::Bool, accumulator: Some(certificate) })
    }

    fn shape(&mut self) -> Result<Vec<Operand<'a>>> {
        let mut shape = Vec::new();
        while self.cursor.eat("[") {
            shape.push(if self.cursor.eat("?") {
                Operand::Existential(self.cursor.number()?)
            } else {
                self.operand()?
            });
            self.cursor.expect("]")?;
        }
        self.rank(shape.len())?;
        Ok(shape)
    }

    fn rank(&mut self, axes: usize) -> Result<u8> {
        let message = || format!("an array can have at most {} axes", u8::MAX);
        axes.try_into().map_err(|_| self.cursor.place().error(Code::LimitExceeded, message()))
    }

    fn prim(&mut self) -> Result<Prim> {
        let read = |word: &str| if word == "unit" { Some(Prim::Bool) } else { word.parse().ok() };
        self.cursor.word_as(read).ok_or_else(|| self.cursor.expected("a scalar type"))
    }

    fn name(&mut self) -> Result<Name<'a>> {
        self.maybe_name().ok_or_else(|| self.cursor.expected("a variable"))
    }

    fn maybe_name(&mut self) -> Option<Name<'a>> {
        self.cursor.word_as(variable).inspect(|name| self.uses.tags.push(name.tag))
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        // A name may begin with a digit, so it goes first.
        self.maybe_name().map_or_else(|| self.constant().map(Operand::Const), |name| Ok(Operand::Var(name)))
    }

    fn operands(&mut self) -> Result<Vec<Operand<'a>>> {
        self.braces(Self::operand)
    }

    fn constant(&mut self) -> Result<Scalar> {
        if self.cursor.eat("()") {
            return Ok(Scalar::zero(Prim::Bool));
        }
        self.cursor.word_as(literal).ok_or_else(|| self.cursor.expected("a variable or a constant"))
    }

    fn numbers(&mut self, open: &str, close: &str) -> Result<Vec<usize>> {
        self.list(open, close, |parser| parser.cursor.number())
    }

    fn nested<T>(&mut self, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == NESTING_LIMIT {
            let message = format!("the program nests more than {NESTING_LIMIT} levels deep");
            return Err(self.cursor.place().error(Code::LimitExceeded, message));
        }
        self.depth += 1;
        item(self).inspect(|_| self.depth -= 1)
    }

    fn after<T>(&mut self, symbol: &str, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.cursor.expect(symbol)?;
        item(self)
    }

    fn within<T>(&mut self, open: &str, close: &str, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let item = self.after(open, item)?;
        self.cursor.expect(close)?;
        Ok(item)
    }

    /// Items with commas between them.
    fn list<T>(&mut self, open: &str, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.cursor.expect(open)?;
        let mut items = Vec::new();
        while !self.cursor.eat(close) {
            if !items.is_empty() && !self.cursor.eat(",") {
                return Err(self.cursor.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn braces<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.list("{", "}", item)
    }

    /// Items in braces, with only space between them.
    fn block_of<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.cursor.expect("{")?;
        let mut items = Vec::new();
        while !self.cursor.eat("}") {
            items.push(item(self)?);
        }
        Ok(items)
    }
}

fn variable(word: &str) -> Option<Name<'_>> {
    let (base, tag) = word.rsplit_once('_')?;
    Some(Name { base, tag: tag.parse().ok()? })
}

fn literal(word: &str) -> Option<Scalar> {
    if let Ok(truth) = word.parse::<bool>() {
        return Some(Scalar::from_bits(Prim::Bool, truth.into()));
    }
    if let Some((ty, special @ ("nan" | "inf"))) = word.split_once('.') {
        let (sign, ty) = ty.strip_prefix('-').map_or((1.0, ty), |ty| (-1.0, ty));
        let ty = ty.parse().ok().filter(|ty: &Prim| ty.is_float())?;
        return Some(Scalar::from_float(ty, if special == "nan" { f64::NAN } else { sign * f64::INFINITY }));
    }
    let (number, ty) = word.split_at(word.rfind(['i', 'f'])?);
    Some(match ty.parse().ok()? {
        // Going through f64 would round twice.
        Prim::F32 => Scalar::from_float(Prim::F32, number.parse::<f32>().ok()?.into()),
        ty if ty.is_float() => Scalar::from_float(ty, number.parse().ok()?),
        ty => Scalar::from_integer(ty, number.parse().ok()?),
    })
}

/// The warning that a statement's attributes ask for.
fn warning(statement: &Statement, attributes: &[&str]) -> Option<String> {
    let (relation, problem) = match statement.expression {
        // Futhark has already unrolled each such loop whose count it knows.
        Expression::Loop { .. } if attributes.contains(&"unroll") => {
            ("near", "#[unroll] has no effect on a loop whose number of iterations is not a constant.")
        }
        Expression::Assert(..) if attributes.contains(&"warn(safety_checks)") => {
            ("at", "Safety check required when the program runs.")
        }
        _ => return None,
    };
    let place = statement.provenance.as_ref().or(statement.landmark.as_ref());
    Some(format!("Warning{}:\n  {problem}", place.map_or(String::new(), |frames| format!(" {relation} {frames}"))))
}
