//! Turns the syntax tree into the core IR. It refuses only what it cannot translate, and leaves the rest to the checker.

mod accumulators;
mod arrays;
mod constants;
mod control;
mod copies;
mod functions;
mod layout;
mod opaque;
mod scalars;
mod sweeps;

use std::mem;

use rustc_hash::FxHashMap;

use super::origins::Origins;
use super::syntax::{self, Binder, Body, Expression, Name, Operand, Place};
use crate::check::NESTING_LIMIT;
use crate::error::{Code, Error, Result};
use crate::ir::*;
use functions::Declarations;

pub fn program<'a>(syntax: &'a syntax::Program<'a>, mut origins: Origins<'a>) -> Result<Program> {
    let types = opaque::Types::new(&syntax.types)?;
    let declarations = Declarations::new(syntax, &types)?;
    let mut program = Program { opaque_types: types.finish(), ..Program::default() };
    let mut provisional = Vec::new();
    for (declaration, id) in declarations.functions.iter().zip(0..) {
        let (function, copies) = Translator::new(&declarations, &mut origins).function(declaration)?;
        program.functions.push(function);
        program.entries.extend(declaration.signature().map(|signature| Entry { signature, function: FunctionId(id) }));
        provisional.push(copies);
    }
    for group in &declarations.constants.groups {
        let (function, copies) = Translator::new(&declarations, &mut origins).constant_function(group)?;
        program.functions.push(function);
        provisional.push(copies);
    }
    copies::drop_needless(&mut program, &provisional);
    Ok(program)
}

/// Writes one function.
struct Translator<'a, 't> {
    declarations: &'t Declarations<'a>,
    origins: &'t mut Origins<'a>,
    builder: Builder,
    /// By tag.
    meanings: FxHashMap<u64, Meaning>,
    /// The results of copies that are needed only if something consumes them.
    provisional: Vec<Var>,
    /// How many `flatmap`s are around the current statement.
    flatmaps: usize,
    place: Place,
}

#[derive(Clone, Copy)]
enum Meaning {
    Value(Atom),
    /// A variable of an accumulator's type, or the certificate in that type.
    Accumulator(Var),
    /// The index that an accumulator's operator is given, which ours are not.
    UpdateIndex,
}

impl<'a, 't> Translator<'a, 't> {
    fn new(declarations: &'t Declarations<'a>, origins: &'t mut Origins<'a>) -> Self {
        let (builder, meanings, provisional, place) = Default::default();
        Self { declarations, origins, builder, meanings, provisional, flatmaps: 0, place }
    }

    /// Writes a body into the open block, and gives those of its results that are not accumulators.
    fn body(&mut self, body: &'a Body) -> Result<Vec<Atom>> {
        body.statements.iter().try_for_each(|statement| self.statement(statement))?;
        self.values(&body.results)
    }

    fn statement(&mut self, statement: &'a syntax::Statement) -> Result<()> {
        let origin = self.origins.of_statement(statement, &self.builder.origin);
        let outer = (mem::replace(&mut self.builder.origin, origin), mem::replace(&mut self.place, statement.place));
        let values = self.expression(&statement.expression, &statement.pattern)?;
        self.bind(&statement.pattern, &values)?;
        (self.builder.origin, self.place) = outer;
        Ok(())
    }

    /// Gives a value for each binder of the pattern that is not an accumulator.
    fn expression(&mut self, expression: &'a Expression, pattern: &'a [Binder]) -> Result<Vec<Atom>> {
        let value = match (expression, pattern) {
            (Expression::Match { subjects, cases, default }, _) => {
                return self.cases(subjects, cases, default, pattern);
            }
            (Expression::Loop { params, initial, form, body }, _) => return self.repeat(params, initial, form, body),
            (Expression::Apply(callee, arguments), _) => return self.apply(callee, arguments),
            (Expression::Soac(soac), _) => return self.soac(soac),
            (Expression::WithAcc(destinations, lambda), _) => return self.with_acc(destinations, lambda),
            (Expression::UpdateAcc { accumulator, index, values }, _) => {
                let (accumulator, index) = (self.accumulator(*accumulator)?, self.atoms(index)?);
                self.builder.bind(Vec::new(), Op::Contribute { accumulator, index, values: self.atoms(values)? });
                return Ok(Vec::new());
            }
            (_, [binder]) if !binder.ty.is_value() => return Ok(Vec::new()),
            (Expression::Array(op), [binder]) => self.array_op(op, &binder.ty)?,
            (Expression::Array(_), _) => return Err(self.malformed("this operation gives exactly one value")),
            (Expression::Operand(operand), _) => self.atom(*operand)?,
            (Expression::Primitive(name, operands), _) => self.primitive(name, &self.atoms(operands)?)?,
            (Expression::Convert(kind, operand, to), _) => self.convert(kind, self.atom(*operand)?, *to)?,
            (Expression::Assert(condition, message), _) => self.assert(*condition, message)?,
            (Expression::Opaque(operand), _) => {
                let operand = self.atom(*operand)?;
                self.builder.value(self.type_of(operand), Op::Opaque(operand)).into()
            }
            (Expression::UserParam(name, default), _) => self
                .builder
                .value(Type::I64, Op::Tunable { name: (*name).into(), default: self.atom(*default)? })
                .into(),
        };
        Ok(vec![value])
    }

    /// Gives the binders that are not accumulators these values, in order, and the others their handles.
    fn bind(&mut self, binders: impl IntoIterator<Item = &'a Binder<'a>>, values: &[Atom]) -> Result<()> {
        let mut values = values.iter().copied();
        for Binder { name, ty } in binders {
            let meaning = match ty.accumulator {
                Some(certificate) => Meaning::Accumulator(self.accumulator(certificate)?),
                None => Meaning::Value(self.named(*name, ty.core(), values.next())?),
            };
            self.meanings.insert(name.tag, meaning);
        }
        values.next().map_or(Ok(()), |_| Err(self.malformed("there are more values than variables to bind")))
    }

    fn named(&mut self, name: Name, declared: Type, value: Option<Atom>) -> Result<Atom> {
        let Name { base, tag } = name;
        let value = value.ok_or_else(|| self.malformed(format!("there is no value for `{base}_{tag}`")))?;
        let actual = self.type_of(value);
        if actual != declared {
            return Err(self.malformed(format!("`{base}_{tag}` is declared as {declared}, but is given {actual}")));
        }
        if let Atom::Var(var) = value {
            self.builder.vars[var].name.get_or_insert_with(|| base.into());
        }
        Ok(value)
    }

    fn meaning(&self, Name { base, tag }: Name) -> Result<Meaning> {
        self.meanings.get(&tag).copied().ok_or_else(|| self.malformed(format!("`{base}_{tag}` is not bound")))
    }

    fn atom(&self, operand: Operand) -> Result<Atom> {
        match operand {
            Operand::Const(value) => Ok(value.into()),
            Operand::Existential(_) => Err(self.malformed("a size must be known here")),
            Operand::Var(name) => match self.meaning(name)? {
                Meaning::Value(value) => Ok(value),
                Meaning::Accumulator(_) => Err(self.unsupported("using an accumulator as a value")),
                Meaning::UpdateIndex => Err(self.unsupported("an accumulator's operator that uses its index")),
            },
        }
    }

    fn atoms(&self, operands: &[Operand]) -> Result<Vec<Atom>> {
        operands.iter().map(|&operand| self.atom(operand)).collect()
    }

    /// The operands that are not accumulators.
    fn values(&self, operands: &[Operand]) -> Result<Vec<Atom>> {
        let is_accumulator = |operand| match operand {
            Operand::Var(name) => matches!(self.meanings.get(&name.tag), Some(Meaning::Accumulator(_))),
            _ => false,
        };
        operands.iter().filter(|&&operand| !is_accumulator(operand)).map(|&operand| self.atom(operand)).collect()
    }

    fn array(&self, name: Name) -> Result<Var> {
        self.as_array(self.atom(Operand::Var(name))?)
    }

    fn as_array(&self, atom: Atom) -> Result<Var> {
        let ty = self.type_of(atom);
        atom.var().filter(|_| ty.rank() > 0).ok_or_else(|| self.malformed(format!("expected an array, found {ty}")))
    }

    fn accumulator(&self, name: Name) -> Result<Var> {
        match self.meaning(name)? {
            Meaning::Accumulator(handle) => Ok(handle),
            _ => Err(self.malformed(format!("`{}_{}` is not an accumulator", name.base, name.tag))),
        }
    }

    fn type_of(&self, atom: impl Into<Atom>) -> Type {
        self.builder.vars.type_of(atom)
    }

    fn types_of(&self, atoms: &[Atom]) -> Vec<Type> {
        atoms.iter().map(|&atom| self.type_of(atom)).collect()
    }

    fn push(&mut self, types: &[Type], op: Op) -> Vec<Atom> {
        self.builder.push(types, op).into_iter().map(Atom::Var).collect()
    }

    fn block(&mut self, write: impl FnOnce(&mut Self) -> Result<Vec<Atom>>) -> Result<Block> {
        // Some operations nest deeper here than in the text.
        if self.builder.open.len() > NESTING_LIMIT {
            let message = format!("the program nests more than {NESTING_LIMIT} levels deep");
            return Err(self.place.error(Code::LimitExceeded, message));
        }
        self.builder.begin();
        let results = write(self)?;
        Ok(self.builder.end(results))
    }

    fn malformed(&self, message: impl Into<String>) -> Error {
        self.place.error(Code::TypeError, message)
    }

    fn unsupported(&self, what: &str) -> Error {
        self.place.error(Code::Unsupported, format!("{what} is not supported"))
    }

    /// The first `count` items, which `items` then no longer has.
    fn take<'i, T>(&self, items: &mut &'i [T], count: usize) -> Result<&'i [T]> {
        items.split_off(..count).ok_or_else(|| self.malformed("the lambda has too few parameters or results"))
    }
}
