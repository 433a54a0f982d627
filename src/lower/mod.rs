//! Turns array functions into procedures.
//!
//! An array becomes a strided [`View`] of memory, so slices and transposes move nothing. What a sweep becomes depends
//! on the [`Place`] where it stands: `cpu` and `gpu` hold the strategies, and `sweep` what they share.

mod accumulate;
mod analysis;
mod arrays;
mod control;
mod cpu;
mod gpu;
mod nest;
mod operator;
mod statement;
mod sweep;
mod view;

use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use self::accumulate::Sink;
use self::view::View;
use crate::ir::*;
use crate::optimise::{folder::Folder, simplify};
use crate::target::{Capabilities, Target};

/// Gives a program of procedures with the same entry points, and warnings about what will run slowly.
pub fn lower(program: &Program, target: Target, capabilities: &Capabilities) -> (Program, Vec<String>) {
    let mut unit = Unit { program, target, capabilities, wanted: IndexSet::new(), warnings: IndexSet::new() };
    let entries = program.entries.iter().map(|entry| Entry {
        signature: entry.signature.clone(),
        function: unit.request(entry.function, Caller::Outside),
    });
    let entries = entries.collect();
    let mut functions = Vec::new();
    while let Some(&(id, caller)) = unit.wanted.get_index(functions.len()) {
        let mut function = match program[id].kind {
            FunctionKind::Array => Lower::function(&mut unit, &program[id], caller),
            FunctionKind::Procedure => unit.relink(program[id].clone()),
        };
        // The second round sees the strides that the first found to be constant, and the branches that they decide.
        simplify(&mut function);
        simplify(&mut function);
        functions.push(function);
    }
    (Program { functions, entries, opaque_types: program.opaque_types.clone() }, unit.warnings.into_iter().collect())
}

struct Unit<'p> {
    program: &'p Program,
    target: Target,
    capabilities: &'p Capabilities,
    /// The procedures of the output, in order.
    wanted: IndexSet<(FunctionId, Caller)>,
    warnings: IndexSet<String>,
}

/// A function is lowered once for each kind of caller.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Caller {
    /// Passes arrays that start their memory.
    Outside,
    /// Passes an offset after each array, so that a row is not copied.
    Inside(Place),
}

/// Who runs the code being written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Place {
    /// The calling thread, which may start tasks or kernels.
    Host,
    /// One CPU thread, inside a sweep.
    Serial,
    /// One GPU thread.
    Thread,
    /// All threads of a GPU block, each with the same scalars.
    Block,
}

#[derive(Clone, Debug)]
enum Value {
    /// Or, in a register tile, a vector.
    Scalar(Atom),
    Array(View),
    Sink(Rc<Sink>),
}

impl Unit<'_> {
    fn request(&mut self, id: FunctionId, caller: Caller) -> FunctionId {
        FunctionId(self.wanted.insert_full((id, self.convention(id, caller))).0 as u32)
    }

    fn convention(&self, id: FunctionId, caller: Caller) -> Caller {
        let function = &self.program[id];
        if function.constant || function.kind == FunctionKind::Procedure { Caller::Outside } else { caller }
    }

    fn relink(&mut self, mut procedure: Function) -> Function {
        procedure.body.each_statement_mut(&mut |statement| {
            if let Op::Call(callee, _) = &mut statement.op {
                *callee = self.request(*callee, Caller::Outside);
            }
        });
        procedure
    }
}

struct Lower<'u, 'p> {
    unit: &'u mut Unit<'p>,
    out: Folder,
    /// The variables of the array function, and of the sweeps made up for copies and fills.
    source: Vars,
    values: FxHashMap<Var, Value>,
    /// Where arrays yet to be made are wanted, so that they are not copied there.
    destinations: FxHashMap<Var, View>,
    /// Scalars whose values follow from the range of the loop being written.
    decided: FxHashMap<Var, Atom>,
    place: Place,
    kernel: Option<gpu::Kernel>,
    /// Inside a loop that carries arrays, where an array may outlive the round that made it.
    carrying: bool,
    /// Under a lock, reads and writes must reach memory.
    access: Access,
    /// The function's name, and how many thresholds have been named after it.
    name: String,
    thresholds: usize,
}

impl<'u, 'p> Lower<'u, 'p> {
    fn function(unit: &'u mut Unit<'p>, function: &Function, caller: Caller) -> Function {
        let mut lower = Lower {
            unit,
            out: Folder::default(),
            source: function.vars.clone(),
            values: FxHashMap::default(),
            destinations: FxHashMap::default(),
            decided: FxHashMap::default(),
            place: if let Caller::Inside(place) = caller { place } else { Place::Host },
            kernel: None,
            carrying: false,
            access: Access::Plain,
            name: function.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
            thresholds: 0,
        };
        lower.out.set_origin(function.origin.clone());
        let mut params = Vec::new();
        for param in &function.params {
            let var = lower.out.fresh(function.vars[param.var].ty);
            params.push(Param { var, ..*param });
            let mut value = lower.receive(var);
            if let (Value::Array(view), Caller::Inside(_)) = (&mut value, caller) {
                let offset = lower.out.fresh(Type::I64);
                params.push(Param { var: offset, consumed: false });
                view.offset = offset.into();
            }
            lower.out.suggest_name(var.into(), &function.vars[param.var].name);
            lower.values.insert(param.var, value);
        }
        let results = lower.block(&function.body).iter().map(|value| lower.hand_over(value, true).0).collect();
        let (body, vars) = lower.out.finish(results);
        let Function { name, constant, results, origin, .. } = function;
        let (name, results, origin) = (name.clone(), results.clone(), origin.clone());
        Function { name, kind: FunctionKind::Procedure, constant: *constant, params, results, body, vars, origin }
    }

    fn call(&mut self, callee: FunctionId, arguments: &[Atom]) -> Vec<Value> {
        let caller = self.unit.convention(callee, Caller::Inside(self.place));
        let mut passed = Vec::new();
        for argument in self.values_of(arguments) {
            let (value, offset) = self.hand_over(&argument, caller == Caller::Outside);
            passed.push(value);
            passed.extend(offset);
        }
        let op = Op::Call(self.unit.request(callee, caller), passed);
        let results = self.out.push(&self.unit.program[callee].results, op);
        results.into_iter().map(|result| self.receive(result)).collect()
    }

    /// The value of a procedure's parameter or result.
    fn receive(&mut self, var: Var) -> Value {
        let Type::Array { elem, .. } = self.out.type_of(var) else { return Value::Scalar(var.into()) };
        let memory = self.out.value(Type::Memory { elem, space: Space::Global }, Op::MemoryOf(var));
        let shape = self.out.shape(var);
        Value::Array(View::dense(&mut self.out, memory, &shape))
    }

    /// A value as procedures pass it, and the offset of an array that need not start its memory.
    fn hand_over(&mut self, value: &Value, at_start: bool) -> (Atom, Option<Atom>) {
        let Value::Array(view) = value else { return (value.scalar(), None) };
        let dense = self.make_dense(view, at_start);
        let ty = Type::array(self.elem(view), view.rank());
        let array = self.out.value(ty, Op::ArrayOf { memory: dense.memory, shape: view.shape() });
        (array.into(), (!at_start).then_some(dense.offset))
    }

    fn value_of(&self, atom: impl Into<Atom>) -> Value {
        match atom.into() {
            Atom::Var(var) => self.values[&var].clone(),
            constant => Value::Scalar(constant),
        }
    }

    fn values_of(&self, atoms: &[Atom]) -> Vec<Value> {
        atoms.iter().map(|&atom| self.value_of(atom)).collect()
    }

    fn atom(&self, atom: Atom) -> Atom {
        self.out.resolve(self.value_of(atom).scalar())
    }

    fn atoms(&self, atoms: &[Atom]) -> Vec<Atom> {
        atoms.iter().map(|&atom| self.atom(atom)).collect()
    }

    fn view(&self, array: Var) -> View {
        self.value_of(array).into_view()
    }

    fn bind(&mut self, vars: &[Var], values: Vec<Value>) {
        self.values.extend(vars.iter().copied().zip(values));
    }

    fn on_gpu(&self) -> bool {
        self.unit.target.has_device()
    }

    fn at<T>(&mut self, place: Place, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.place, place);
        let result = body(self);
        self.place = outer;
        result
    }
}

impl Value {
    fn scalar(&self) -> Atom {
        let Value::Scalar(atom) = self else { unreachable!("the checker saw a scalar here") };
        *atom
    }

    fn into_view(self) -> View {
        let Value::Array(view) = self else { unreachable!("the checker saw an array here") };
        view
    }

    fn shape(&self) -> Vec<Atom> {
        if let Value::Array(view) = self { view.shape() } else { Vec::new() }
    }
}

fn scalars(atoms: impl IntoIterator<Item = Atom>) -> Vec<Value> {
    atoms.into_iter().map(Value::Scalar).collect()
}
