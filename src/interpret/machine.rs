//! Variables, calls and control flow, for one thread.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::array::{Array, Cut};
use super::launch::{Collectives, ThreadBlock};
use super::limits::{Charge, Limits, filled};
use super::memory::Memory;
use super::{Settings, broken};
use crate::error::{Code, Error, Result};
use crate::ir::{
    Accumulate, Atom, Axis, Block, Function, FunctionId, FunctionKind, Loop, LoopForm, MessagePart, Op, Prim, Program,
    Scalar, ScalarOp, Statement, Type, Var,
};
use crate::location::Origin;
use crate::value::Plain;

/// What a variable holds. The checker has seen to it that each holds what its type says.
#[derive(Clone, Debug)]
pub enum Datum {
    Scalar(Scalar),
    Vector(Rc<[Scalar]>),
    Array(Rc<Array>),
    Memory(Rc<Memory>),
}

impl Datum {
    pub fn scalar(&self) -> Scalar {
        self.lanes()[0]
    }

    /// The lanes of a vector, or a scalar alone.
    pub fn lanes(&self) -> &[Scalar] {
        match self {
            Datum::Scalar(scalar) => std::slice::from_ref(scalar),
            Datum::Vector(lanes) => lanes,
            _ => unreachable!("expected a scalar or a vector"),
        }
    }

    /// The block itself, or an array's.
    pub fn memory(&self) -> Option<&Rc<Memory>> {
        match self {
            Datum::Array(array) => Some(&array.memory),
            Datum::Memory(memory) => Some(memory),
            Datum::Scalar(_) | Datum::Vector(_) => None,
        }
    }

    /// An equal value that aliases no array.
    pub fn copy(&self, limits: &Rc<Limits>) -> Result<Datum> {
        if let Datum::Array(array) = self { array.copy(limits).map(Datum::from) } else { Ok(self.clone()) }
    }
}

impl From<Array> for Datum {
    fn from(array: Array) -> Self {
        Datum::Array(Rc::new(array))
    }
}

impl From<i64> for Datum {
    fn from(value: i64) -> Self {
        Datum::Scalar(Scalar::from_bits(Prim::I64, value as u64))
    }
}

/// One thread's part in one call of a function.
pub struct Frame<'p> {
    pub function: &'p Function,
    values: Vec<Datum>,
    /// In a launch, the number of the thread within its block.
    pub thread: i64,
    /// What the scan of the innermost sweep gave last.
    pub scanned: Option<Vec<Datum>>,
    /// Those whose bodies are running.
    pub accumulators: Vec<&'p Accumulate>,
    _charge: Charge,
}

impl<'p> Frame<'p> {
    pub fn new(function: &'p Function, thread: i64, limits: &Rc<Limits>) -> Result<Self> {
        let _charge = limits.charge(function.vars.count() * size_of::<Datum>())?;
        let values = filled(Datum::from(0), function.vars.count())?;
        Ok(Self { function, values, thread, scanned: None, accumulators: Vec::new(), _charge })
    }

    pub fn get(&self, atom: impl Into<Atom>) -> Datum {
        match atom.into() {
            Atom::Var(var) => self.values[var.0 as usize].clone(),
            Atom::Const(value) => Datum::Scalar(value),
        }
    }

    pub fn get_all(&self, atoms: &[Atom]) -> Vec<Datum> {
        atoms.iter().map(|&atom| self.get(atom)).collect()
    }

    pub fn scalar(&self, atom: Atom) -> Scalar {
        match atom {
            Atom::Var(var) => self.values[var.0 as usize].scalar(),
            Atom::Const(value) => value,
        }
    }

    pub fn holds(&self, condition: Atom) -> bool {
        self.scalar(condition).bits() != 0
    }

    pub fn size(&self, atom: Atom) -> i64 {
        self.scalar(atom).bits() as i64
    }

    pub fn sizes(&self, atoms: &[Atom]) -> Vec<i64> {
        atoms.iter().map(|&atom| self.size(atom)).collect()
    }

    pub fn array(&self, var: Var) -> &Array {
        let Datum::Array(array) = &self.values[var.0 as usize] else { unreachable!("expected an array") };
        array
    }

    pub fn memory(&self, var: Var) -> &Rc<Memory> {
        self.values[var.0 as usize].memory().expect("expected memory or an array")
    }

    pub fn set(&mut self, var: Var, value: Datum) {
        self.values[var.0 as usize] = value;
    }

    pub fn set_all(&mut self, vars: &[Var], values: impl IntoIterator<Item = Datum>) {
        vars.iter().zip(values).for_each(|(&var, value)| self.set(var, value));
    }

    /// Binds variables of which none is among the operands.
    pub fn assign(&mut self, vars: &[Var], atoms: &[Atom]) {
        vars.iter().zip(atoms).for_each(|(&var, &atom)| self.set(var, self.get(atom)));
    }

    fn cuts(&self, slice: &[Axis]) -> impl Iterator<Item = Cut> {
        slice.iter().map(|axis| match *axis {
            Axis::At(index) => Cut::At(self.size(index)),
            Axis::Range { start, count, stride } => {
                Cut::Range { start: self.size(start), count: self.size(count), stride: self.size(stride) }
            }
        })
    }

    // A loop is taken apart into steps so that the threads of a block can take them together.

    /// Starts a loop, and says whether it has a first round.
    pub fn enter_loop(&mut self, repeat: &Loop, results: &[Var]) -> bool {
        self.assign(&repeat.params, &repeat.initial);
        if let LoopForm::For { index, start, .. } = repeat.form {
            self.set(index, self.get(start));
        }
        self.repeat_or_leave(repeat, results)
    }

    /// Ends a round, and says whether there is another.
    pub fn next_round(&mut self, repeat: &Loop, results: &[Var]) -> Result<bool> {
        self.set_all(&repeat.params, self.get_all(&repeat.body.results));
        if let LoopForm::For { index, step, .. } = repeat.form {
            let (now, step) = (self.scalar(index.into()), self.scalar(step));
            let next = ScalarOp::Add.evaluate(&[now, step]);
            if step.to_integer() <= 0 || next.to_integer() < now.to_integer() {
                let message = format!("a loop cannot count on from {} by {}", Plain(now), Plain(step));
                return Err(broken(Code::Crashed, message));
            }
            self.set(index, Datum::Scalar(next));
        }
        Ok(self.repeat_or_leave(repeat, results))
    }

    fn repeat_or_leave(&mut self, repeat: &Loop, results: &[Var]) -> bool {
        let again = match repeat.form {
            LoopForm::For { index, end, .. } => self.scalar(index.into()).to_integer() < self.scalar(end).to_integer(),
            LoopForm::While { condition } => self.holds(repeat.params[condition].into()),
        };
        if !again {
            results.iter().zip(&repeat.params).for_each(|(&result, &param)| self.set(result, self.get(param)));
        }
        again
    }

    fn apply(&self, op: ScalarOp, operands: &[Atom], ty: Type) -> Datum {
        let on_lane = |lane: usize| {
            let mut scalars = [Scalar::zero(Prim::Bool); 3];
            for (scalar, operand) in scalars.iter_mut().zip(operands) {
                *scalar = match operand.var().map(|var| &self.values[var.0 as usize]) {
                    Some(Datum::Vector(lanes)) => lanes[lane],
                    _ => self.scalar(*operand),
                };
            }
            op.evaluate(&scalars[..operands.len()])
        };
        match ty {
            Type::Vector { lanes, .. } => Datum::Vector((0..lanes.into()).map(on_lane).collect()),
            _ => Datum::Scalar(on_lane(0)),
        }
    }

    fn message(&self, parts: &[MessagePart]) -> String {
        let show = |part: &MessagePart| match part {
            MessagePart::Text(text) => text.clone(),
            MessagePart::Value(value) => Plain(self.scalar(*value)).to_string(),
        };
        parts.iter().map(show).join("")
    }
}

/// The state of one call of an entry point.
pub struct Machine<'p> {
    pub program: &'p Program,
    pub settings: &'p Settings,
    pub limits: Rc<Limits>,
    pub constants: FxHashMap<FunctionId, Vec<Datum>>,
    /// If references are checked: all counted memory, and where it was allocated.
    pub allocations: Vec<(Rc<Memory>, &'p Origin)>,
    pub collectives: Collectives,
    /// In a launch, the block that is running.
    pub thread_block: Option<ThreadBlock>,
    pub depth: usize,
}

impl<'p> Machine<'p> {
    pub fn new(program: &'p Program, settings: &'p Settings) -> Self {
        Self {
            program,
            settings,
            limits: Limits::new(settings),
            constants: FxHashMap::default(),
            allocations: Vec::new(),
            collectives: Collectives::of(program),
            thread_block: None,
            depth: 0,
        }
    }

    pub fn call(&mut self, id: FunctionId, arguments: Vec<Datum>, thread: i64) -> Result<Vec<Datum>> {
        let function = &self.program[id];
        if !self.constants.contains_key(&id) {
            let mut frame = self.frame_for(function, arguments, thread)?;
            self.depth += 1;
            self.block(&mut frame, &function.body)?;
            self.depth -= 1;
            let results = frame.get_all(&function.body.results);
            if !function.constant {
                return Ok(results);
            }
            self.constants.insert(id, results);
        }
        // The context keeps the references that the function gave, and each caller gets its own.
        let results = &self.constants[&id];
        results.iter().filter_map(Datum::memory).try_for_each(|memory| memory.retain())?;
        Ok(results.clone())
    }

    pub fn frame_for(&self, function: &'p Function, arguments: Vec<Datum>, thread: i64) -> Result<Frame<'p>> {
        if self.depth >= self.settings.depth_limit {
            return Err(Error::new(Code::LimitExceeded, format!("calls nest more than {} deep", self.depth)));
        }
        let mut frame = Frame::new(function, thread, &self.limits)?;
        for (param, argument) in function.params.iter().zip(arguments) {
            let is_view = matches!(&argument, Datum::Array(array) if !array.is_dense());
            let needs_copy = is_view && function.kind == FunctionKind::Procedure;
            frame.set(param.var, if needs_copy { argument.copy(&self.limits)? } else { argument });
        }
        Ok(frame)
    }

    /// Runs the statements. The block's results are then in the frame.
    pub fn block(&mut self, frame: &mut Frame<'p>, block: &'p Block) -> Result<()> {
        self.statements(frame, &block.statements)
    }

    pub fn statements(&mut self, frame: &mut Frame<'p>, statements: &'p [Statement]) -> Result<()> {
        self.limits.check_stack()?;
        self.limits.spend(statements.len() + 1)?;
        for statement in statements {
            self.statement(frame, statement).map_err(|error| error.at(&statement.origin))?;
        }
        Ok(())
    }

    /// Runs what may nest. The rest is apart so that recursion takes little stack.
    fn statement(&mut self, frame: &mut Frame<'p>, statement: &'p Statement) -> Result<()> {
        let results = &statement.results[..];
        match &statement.op {
            Op::If { condition, then, otherwise } => {
                let branch = if frame.holds(*condition) { then } else { otherwise };
                self.block(frame, branch).map(|()| frame.assign(results, &branch.results))
            }
            Op::Measure { body, .. } | Op::Guard { body, .. } => {
                self.block(frame, body).map(|()| frame.assign(results, &body.results))
            }
            Op::Call(callee, arguments) => {
                self.call(*callee, frame.get_all(arguments), frame.thread).map(|values| frame.set_all(results, values))
            }
            Op::Loop(repeat) => self.repeat(frame, repeat, results),
            Op::Sweep(sweep) => self.sweep(frame, sweep, results),
            Op::Scan { operators, inputs } => self.scan(frame, operators, inputs, results),
            Op::Accumulate(accumulate) => self.accumulate(frame, accumulate, results),
            Op::Contribute { accumulator, index, values } => self.contribute(frame, *accumulator, index, values),
            Op::Forall { level, index, count, body } => self.forall(frame, *level, *index, *count, body),
            Op::Launch { blocks, threads, body, .. } => self.launch(frame, *blocks, *threads, body),
            Op::Assert { condition, .. } if frame.holds(*condition) => Ok(()),
            Op::Assert { failure, message, .. } => Err(Error::new(failure.code(), frame.message(message))),
            Op::Store { .. } | Op::Transfer { .. } | Op::Retain(_) | Op::Release(_) | Op::Fence => {
                self.effect(frame, &statement.op)
            }
            Op::Barrier(_) | Op::Shuffle { .. } => Err(broken(Code::Crashed, "a barrier or shuffle needs a launch")),
            _ => self.value(frame, statement).map(|value| frame.set(results[0], value)),
        }
    }

    fn repeat(&mut self, frame: &mut Frame<'p>, repeat: &'p Loop, results: &[Var]) -> Result<()> {
        let mut again = frame.enter_loop(repeat, results);
        while again {
            self.block(frame, &repeat.body)?;
            again = frame.next_round(repeat, results)?;
        }
        Ok(())
    }

    /// The result of an operation that has one, and no blocks.
    fn value(&mut self, frame: &Frame<'p>, statement: &'p Statement) -> Result<Datum> {
        let ty = frame.function.vars[statement.results[0]].ty;
        let limits = &self.limits;
        Ok(match &statement.op {
            Op::Scalar(op, operands) => frame.apply(*op, operands, ty),
            Op::Size { array, axis } => frame.array(*array).size(*axis).into(),
            Op::Threshold { name, default, size } => {
                let least = self.settings.tunables.get(name).copied().unwrap_or(frame.size(*default));
                Datum::Scalar(Scalar::from_bits(Prim::Bool, (least <= frame.size(*size)).into()))
            }
            Op::Tunable { name, default } => {
                self.settings.tunables.get(name).map_or(frame.get(*default), |&set| set.into())
            }
            Op::Index { array, slice } => frame.array(*array).slice(frame.cuts(slice))?.read()?,
            Op::Update { array, slice, value } => {
                let array = frame.array(*array).writable(limits)?;
                array.slice(frame.cuts(slice))?.write(&frame.get(*value), limits)?;
                array.into()
            }
            Op::Transpose { array, order } => frame.array(*array).transpose(order).into(),
            Op::Reshape { array, shape } => frame.array(*array).reshape(&frame.sizes(shape), limits)?.into(),
            Op::Copy(array) => frame.get(*array).copy(limits)?,
            Op::Scratch { elem, shape } => Array::new(*elem, &frame.sizes(shape), limits)?.into(),
            Op::Stack(rows) => {
                let row_shape = if ty.rank() > 1 { rows[0].var().map(|row| frame.array(row).shape()) } else { None };
                let shape = [vec![rows.len() as i64], row_shape.unwrap_or_default()].concat();
                let array = Array::new(ty.elem(), &shape, limits)?;
                (0..).zip(rows).try_for_each(|(index, &row)| array.row(index)?.write(&frame.get(row), limits))?;
                array.into()
            }
            Op::Opaque(operand) => frame.get(*operand),
            _ => self.procedure_value(frame, statement, ty)?,
        })
    }
}
