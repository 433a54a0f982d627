//! Checks one function's scopes and types, and where each operation stands.

mod arrays;
mod common;
mod procedures;

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::placement::{Needs, Side};
use super::{FINDING_LIMIT, NESTING_LIMIT, describe, finding};
use crate::error::{Code, Error};
use crate::ir::*;
use crate::location::Origin;

/// The error is a message about the current statement.
type Checked<T = ()> = Result<T, String>;

pub fn check<'p>(program: &'p Program, function: &'p Function, findings: &mut Vec<Error>) -> Needs<'p> {
    let mut checker = Checker {
        program,
        function,
        findings,
        bindings: vec![Binding::Unbound; function.vars.count()],
        scope: Vec::new(),
        hidden: Vec::new(),
        context: Context::default(),
        origin: &None,
        accumulators: FxHashMap::default(),
        read_only: FxHashSet::default(),
        needs: Needs::default(),
    };
    if let Err(message) = checker.function() {
        checker.findings.push(finding(function, &None, message));
    }
    checker.needs
}

struct Checker<'p, 'f> {
    program: &'p Program,
    function: &'p Function,
    findings: &'f mut Vec<Error>,
    bindings: Vec<Binding>,
    /// The visible variables, outermost first.
    scope: Vec<Var>,
    /// The parts of the scope that the operators of the enclosing scans cannot use, in order.
    hidden: Vec<Range<usize>>,
    context: Context,
    origin: &'p Origin,
    /// The rank of each accumulator, and the types of a contribution.
    accumulators: FxHashMap<Var, (usize, Vec<Type>)>,
    /// In a procedure, the arrays and memory that are known not to be its own to write.
    read_only: FxHashSet<Var>,
    needs: Needs<'p>,
}

#[derive(Clone, Copy, PartialEq)]
enum Binding {
    Unbound,
    /// At this position in the scope.
    Visible(usize),
    Ended,
}

/// What is around the current block. A position says where in the scope a construct's own variables start.
#[derive(Clone, Copy, Default)]
struct Context {
    depth: usize,
    /// The position of the sweep whose body this very block is, until it has had its scan.
    may_scan: Option<usize>,
    operator: usize,
    launch: Option<usize>,
    on_cores: bool,
}

impl<'p> Checker<'p, '_> {
    fn function(&mut self) -> Checked {
        let Function { constant, params, results, body, .. } = self.function;
        ensure(!constant || params.is_empty(), || "a constant function cannot have parameters".into())?;
        for &Param { var, consumed } in params {
            let ty = self.bind(var)?;
            ensure(ty != Type::Accumulator, || format!("the parameter {} cannot be an accumulator", self.name(var)))?;
            if ty.rank() > 0 && !consumed {
                self.read_only.insert(var);
            }
        }
        let given = self.block(body, |_| Ok(()))?;
        same_types("the function's body", &given, results)
    }

    /// Checks a block, after `prepare` has bound its parameters and set its context, and gives its results' types.
    fn block(&mut self, block: &'p Block, prepare: impl FnOnce(&mut Self) -> Checked) -> Checked<Vec<Type>> {
        let (context, origin, scope) = (self.context, self.origin, self.scope.len());
        if context.depth > NESTING_LIMIT {
            let message = format!("blocks nest more than {NESTING_LIMIT} levels deep");
            self.findings.push(Error { code: Code::LimitExceeded, ..finding(self.function, origin, message) });
            let in_range = |atom: &&Atom| atom.var().is_none_or(|var| (var.0 as usize) < self.bindings.len());
            return Ok(block.results.iter().filter(in_range).map(|&atom| self.type_of(atom)).collect());
        }
        self.context = Context { depth: context.depth + 1, may_scan: None, ..context };
        let types = prepare(self).and_then(|()| {
            block.statements.iter().for_each(|statement| self.statement(statement));
            block.results.iter().map(|&result| self.carried(result)).collect()
        });
        self.scope.drain(scope..).for_each(|var| self.bindings[var.0 as usize] = Binding::Ended);
        (self.context, self.origin) = (context, origin);
        types
    }

    fn statement(&mut self, statement: &'p Statement) {
        self.origin = &statement.origin;
        let given = self.operation(statement);
        // The results are bound even after an error, so that their uses do not repeat it.
        let declared: Vec<_> = statement.results.iter().map(|&result| self.bind(result)).collect();
        let outcome = given.and_then(|given| self.results(statement, &given, declared.into_iter().try_collect()?));
        if let Err(message) = outcome
            && self.findings.len() < FINDING_LIMIT
        {
            self.findings.push(finding(self.function, &statement.origin, message));
        }
    }

    fn results(&self, statement: &Statement, given: &[Type], declared: Vec<Type>) -> Checked {
        let (gives, binds) = (given.len(), declared.len());
        ensure(gives == binds, || format!("the operation gives {gives} values, but the statement binds {binds}"))?;
        statement.results.iter().zip(declared).zip(given).try_for_each(|((&var, declared), &given)| {
            ensure(declared == given, || format!("{} has type {declared}, but is given {given}", self.name(var)))
        })
    }

    /// Gives the types of the results.
    fn operation(&mut self, statement: &'p Statement) -> Checked<Vec<Type>> {
        let mut operands = Ok(());
        statement.op.each_operand(|var| {
            if operands.is_ok() {
                operands = self.position(var).map(drop);
            }
        });
        operands?;
        match &statement.op {
            Op::Scalar(op, operands) => self.scalar(*op, operands),
            Op::If { condition, then, otherwise } => self.branch(*condition, then, otherwise),
            Op::Loop(repeat) => self.repeat(repeat),
            Op::Call(callee, arguments) => self.call(*callee, arguments, &statement.results),
            Op::Assert { condition, failure: _, message } => self.assert(*condition, message),
            Op::Size { array, axis } => self.size(*array, *axis),
            Op::Threshold { name: _, default, size } => {
                self.require(Side::Host, "a threshold")?;
                self.expect("a threshold's default", *default, Type::I64)?;
                self.expect("a threshold's size", *size, Type::I64).map(|()| vec![Type::BOOL])
            }
            Op::Tunable { name: _, default } => {
                self.require(Side::Host, "a tunable")?;
                self.expect("a tunable's default", *default, Type::I64).map(|()| vec![Type::I64])
            }
            op if self.function.kind == FunctionKind::Array => self.array_operation(op),
            _ => self.procedure_operation(statement),
        }
    }

    fn bind(&mut self, var: Var) -> Checked<Type> {
        ensure(self.binding(var)? == Binding::Unbound, || format!("{} is bound twice", self.name(var)))?;
        self.bindings[var.0 as usize] = Binding::Visible(self.scope.len());
        self.scope.push(var);
        let (ty, kind) = (self.type_of(var), self.function.kind);
        let rule = match ty {
            Type::Array { rank: 0, .. } => "an array has at least one axis",
            Type::Vector { .. } | Type::Memory { .. } if kind == FunctionKind::Array => "that is only for procedures",
            Type::Accumulator if kind == FunctionKind::Procedure => "that is only for array functions",
            Type::Vector { lanes, .. } if !matches!(lanes, 2 | 4 | 8 | 16 | 32 | 64) => {
                "a vector has 2, 4, 8, 16, 32 or 64 lanes"
            }
            _ => return Ok(ty),
        };
        Err(format!("{} has type {ty}, but {rule}", self.name(var)))
    }

    fn bind_as(&mut self, what: &str, var: Var, expected: Type) -> Checked {
        self.bind(var)?;
        self.expect(what, var, expected)
    }

    fn binding(&self, var: Var) -> Checked<Binding> {
        self.bindings.get(var.0 as usize).copied().ok_or_else(|| format!("there is no variable {}", var.0))
    }

    /// Where in the scope a variable is, if it may be used here.
    fn position(&self, var: Var) -> Checked<usize> {
        let fault = match self.binding(var)? {
            Binding::Unbound => "is used before it is bound",
            Binding::Ended => "is used outside the block that binds it",
            Binding::Visible(at) => {
                let hidden = self.hidden.get(self.hidden.partition_point(|range| range.end <= at));
                let private = matches!(self.type_of(var), Type::Memory { space: Space::Private, .. });
                if hidden.is_some_and(|range| range.contains(&at)) {
                    "is bound by the sweep, so the operator of its scan cannot use it"
                } else if private && self.context.launch.is_some_and(|launch| at < launch) {
                    "is private memory of the host, which a launch cannot use"
                } else {
                    return Ok(at);
                }
            }
        };
        Err(format!("{} {fault}", self.name(var)))
    }

    /// The type of a value that enters a loop or leaves a block.
    fn carried(&self, atom: Atom) -> Checked<Type> {
        atom.var().map(|var| self.position(var)).transpose()?;
        match self.type_of(atom) {
            ty @ (Type::Accumulator | Type::Memory { space: Space::Shared | Space::Private | Space::Constant, .. }) => {
                Err(format!("{} has type {ty}, which cannot be carried, yielded or returned", self.name(atom)))
            }
            ty => Ok(ty),
        }
    }

    /// Refuses an operation on the wrong side of a launch, or leaves that to the procedure's callers.
    fn require(&mut self, side: Side, what: &'static str) -> Checked {
        match self.side() {
            Some(here) => ensure(here == side, || format!("{what} {}", side.rule())),
            None => {
                self.needs.note(side, what, self.origin);
                Ok(())
            }
        }
    }

    fn side(&self) -> Option<Side> {
        let on_host = self.context.on_cores || self.function.kind == FunctionKind::Array || self.function.constant;
        self.context.launch.map(|_| Side::Launch).or(on_host.then_some(Side::Host))
    }

    fn expect(&self, what: &str, atom: impl Into<Atom> + Copy, expected: Type) -> Checked {
        ensure(self.type_of(atom) == expected, || self.mismatch(what, atom, expected))
    }

    fn mismatch(&self, what: &str, atom: impl Into<Atom> + Copy, expected: impl std::fmt::Display) -> String {
        format!("expected {expected} for {what}, but {} has type {}", self.name(atom), self.type_of(atom))
    }

    fn expect_all(&self, what: &str, atoms: &[Atom], expected: &[Type]) -> Checked {
        let (wanted, found) = (expected.len(), atoms.len());
        ensure(wanted == found, || format!("expected {wanted} values for {what}, but there are {found}"))?;
        atoms.iter().zip(expected).try_for_each(|(&atom, &ty)| self.expect(what, atom, ty))
    }

    fn integers(&self, what: &str, atoms: &[Atom]) -> Checked {
        atoms.iter().try_for_each(|&atom| self.expect(what, atom, Type::I64))
    }

    fn prim(&self, what: &str, atom: Atom) -> Checked<Prim> {
        let Type::Scalar(prim) = self.type_of(atom) else { return Err(self.mismatch(what, atom, "a scalar")) };
        Ok(prim)
    }

    fn array(&self, what: &str, var: Var) -> Checked<Type> {
        Some(self.type_of(var)).filter(|ty| ty.rank() > 0).ok_or_else(|| self.mismatch(what, var, "an array"))
    }

    /// An array of this shape.
    fn shaped(&self, elem: Prim, shape: &[Atom]) -> Checked<Type> {
        ensure(!shape.is_empty(), || "a shape must have at least one axis".into())?;
        self.integers("a size", shape)?;
        array_type(elem, shape.len())
    }

    fn type_of(&self, atom: impl Into<Atom>) -> Type {
        self.function.vars.type_of(atom)
    }

    fn name(&self, atom: impl Into<Atom>) -> String {
        describe(self.function, atom)
    }
}

fn ensure(condition: bool, message: impl FnOnce() -> String) -> Checked {
    if condition { Ok(()) } else { Err(message()) }
}

fn same_types(what: &str, given: &[Type], expected: &[Type]) -> Checked {
    let list = |types: &[Type]| types.iter().join(", ");
    ensure(given == expected, || {
        format!("expected {what} to give ({}), but it gives ({})", list(expected), list(given))
    })
}

fn array_type(elem: Prim, rank: usize) -> Checked<Type> {
    ensure(rank <= u8::MAX.into(), || format!("an array can have at most {} axes", u8::MAX))?;
    Ok(Type::array(elem, rank))
}
