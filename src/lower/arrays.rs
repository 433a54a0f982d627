//! Makes, reads, writes and copies arrays.

use super::control::without_results;
use super::{Lower, Place, Value, View};
use crate::ir::*;
use crate::target::Target;

/// A copy of a constant number of elements, up to this many, is quicker as a loop than as a call.
const SHORT_COPY: i128 = 16;

impl Lower<'_, '_> {
    pub(super) fn elem(&self, view: &View) -> Prim {
        self.out.type_of(view.memory).elem()
    }

    pub(super) fn elem_of(&self, value: &Value) -> Prim {
        if let Value::Array(view) = value { self.elem(view) } else { self.out.type_of(value.scalar()).elem() }
    }

    pub(super) fn allocate(&mut self, elem: Prim, shape: &[Atom]) -> View {
        self.kernel_scratch(elem, shape).unwrap_or_else(|| self.allocate_in(Space::Global, elem, shape))
    }

    pub(super) fn allocate_in(&mut self, space: Space, elem: Prim, shape: &[Atom]) -> View {
        let count = self.out.product(shape);
        let op = Op::Alloc { space, elem, count };
        let depth = if space == Space::Shared { self.kernel().depth } else { self.out.depth() };
        let memory = self.out.value_at(depth, Type::Memory { elem, space }, op);
        View::dense(&mut self.out, memory, shape)
    }

    /// For each value, room for `count` like it.
    pub(super) fn allocate_like(&mut self, space: Space, count: impl Into<Atom>, like: &[Value]) -> Vec<View> {
        let count = count.into();
        like.iter()
            .map(|value| self.allocate_in(space, self.elem_of(value), &[vec![count], value.shape()].concat()))
            .collect()
    }

    /// Room for a variable's array. Its destination is used only if sure to fit, as a check of its shape comes later.
    pub(super) fn place_array(&mut self, array: Var, shape: &[Atom]) -> View {
        let fits = |view: &View| {
            view.axes.iter().zip(shape).all(|(axis, &size)| self.out.resolve(axis.size) == self.out.resolve(size))
        };
        self.destinations
            .remove(&array)
            .filter(fits)
            .unwrap_or_else(|| self.allocate(self.source[array].ty.elem(), shape))
    }

    /// Asks that the arrays which a block gives be made in these places.
    pub(super) fn direct(&mut self, block: &Block, results: &[Atom], places: &[View]) {
        let arrays = results.iter().zip(places).filter(|(_, place)| place.rank() > 0);
        let mut wanted: Vec<(Var, &View)> = arrays.filter_map(|(result, place)| Some((result.var()?, place))).collect();
        for Statement { results, op, .. } in block.statements.iter().rev() {
            wanted.retain_mut(|(array, place)| {
                let Some(position) = results.iter().position(|result| result == array) else { return true };
                match op {
                    Op::Update { array: before, .. } => *array = *before,
                    Op::Accumulate(accumulate) if position < accumulate.arrays.len() => {
                        *array = accumulate.arrays[position]
                    }
                    Op::Copy(_) | Op::Scratch { .. } | Op::Stack(_) | Op::Sweep(_) => {
                        self.destinations.insert(*array, place.clone());
                        return false;
                    }
                    _ => return false,
                }
                true
            });
        }
    }

    pub(super) fn load(&mut self, cell: &View, access: Access) -> Atom {
        let op = Op::Load { memory: cell.memory, offset: cell.offset, access };
        self.out.value(Type::Scalar(self.elem(cell)), op).into()
    }

    pub(super) fn store(&mut self, cell: &View, value: Atom, when: Atom, access: Access) {
        self.out.effect(Op::Store { memory: cell.memory, offset: cell.offset, value, when, access });
    }

    pub(super) fn read(&mut self, part: View) -> Value {
        if part.rank() == 0 { Value::Scalar(self.load(&part, self.access)) } else { Value::Array(part) }
    }

    pub(super) fn write(&mut self, part: &View, value: &Value) {
        match value {
            Value::Array(from) => self.copy(part, from),
            _ => self.write_once(|lower| lower.store(part, value.scalar(), true.into(), lower.access)),
        }
    }

    /// One row of each array.
    pub(super) fn rows(&mut self, arrays: &[View], index: Atom) -> Vec<View> {
        arrays.iter().map(|array| array.at(&mut self.out, &[index])).collect()
    }

    pub(super) fn read_rows(&mut self, arrays: &[View], index: Atom) -> Vec<Value> {
        self.rows(arrays, index).into_iter().map(|row| self.read(row)).collect()
    }

    pub(super) fn write_rows(&mut self, arrays: &[View], index: Atom, values: &[Value]) {
        self.rows(arrays, index).iter().zip(values).for_each(|(row, value)| self.write(row, value));
    }

    pub(super) fn copy(&mut self, to: &View, from: &View) {
        if to == from {
            return;
        }
        let count = self.out.product(&to.shape());
        let dense = to.is_dense(&mut self.out) == true.into() && from.is_dense(&mut self.out) == true.into();
        let long = count.integer().is_none_or(|count| count > SHORT_COPY);
        let op =
            Op::Transfer { to: to.memory, to_offset: to.offset, from: from.memory, from_offset: from.offset, count };
        match (self.place, self.unit.target) {
            (Place::Host, target) if dense && target.has_device() => self.out.effect(op),
            (Place::Serial, _) if dense && long => self.out.effect(op),
            (Place::Host, Target::C) if dense && long => {
                _ = self.measure("copy", without_results(|lower: &mut Self| lower.out.effect(op)))
            }
            _ => self.tabulate("copy", to, &Value::Array(from.clone())),
        }
    }

    /// Sets each element to the one of `value` at the same last indices, so that a scalar or a row is repeated.
    pub(super) fn tabulate(&mut self, name: &str, to: &View, value: &Value) {
        let elem = self.elem(to);
        let sizes: Vec<Atom> = to.shape().into_iter().map(|size| self.introduce(Value::Scalar(size)).into()).collect();
        let indices: Vec<Var> = sizes.iter().map(|_| self.source.add(Type::I64, None)).collect();
        let (rank, array) = (value.shape().len(), self.introduce(value.clone()));
        let slice = indices[indices.len() - rank..].iter().map(|&index| Axis::At(index.into())).collect();
        let mut op = if rank == 0 { Op::Opaque(array.into()) } else { Op::Index { array, slice } };
        for (axis, &index) in indices.iter().enumerate().rev() {
            let row_shape = sizes[axis + 1..].to_vec();
            let row = self.source.add(Type::array(elem, row_shape.len()), None);
            let body = Block {
                statements: vec![Statement { results: vec![row], op, origin: None }],
                results: vec![row.into()],
            };
            op = Op::Sweep(Box::new(Sweep {
                width: sizes[axis],
                index,
                body,
                reductions: Vec::new(),
                row_shapes: vec![row_shape],
            }));
        }
        let Op::Sweep(sweep) = op else { unreachable!("an array has an axis") };
        self.run(name, &sweep, std::slice::from_ref(to));
    }

    /// A variable through which made-up statements can use a value.
    pub(super) fn introduce(&mut self, value: Value) -> Var {
        let var = self.source.add(Type::array(self.elem_of(&value), value.shape().len()), None);
        self.values.insert(var, value);
        var
    }

    pub(super) fn duplicate(&mut self, from: &View) -> View {
        let to = self.allocate(self.elem(from), &from.shape());
        self.copy(&to, from);
        to
    }

    /// An equal value that aliases nothing.
    pub(super) fn own(&mut self, value: &Value) -> Value {
        if let Value::Array(view) = value { Value::Array(self.duplicate(view)) } else { value.clone() }
    }

    /// The same elements in row-major order, copied only if they are not so already.
    pub(super) fn make_dense(&mut self, view: &View, at_start: bool) -> View {
        let dense = view.is_dense(&mut self.out);
        let placed = if at_start { self.out.equal(view.offset, 0) } else { true.into() };
        let ready = self.out.and(dense, placed);
        self.copy_unless(ready, view)
    }

    fn copy_unless(&mut self, ready: Atom, view: &View) -> View {
        let mut chosen =
            self.branch(ready, |_| vec![Value::Array(view.clone())], |lower| vec![Value::Array(lower.duplicate(view))]);
        chosen.remove(0).into_view()
    }

    pub(super) fn reshape(&mut self, view: &View, shape: &[Atom]) -> View {
        // Evenly spaced elements can take any shape.
        let spacing = view.axes[view.rank() - 1].stride;
        let even = View::spaced(&mut self.out, view.memory, view.offset, spacing, &view.shape());
        let ready = view.has_strides_of(&even, &mut self.out);
        let source = self.copy_unless(ready, view);
        View::spaced(&mut self.out, source.memory, source.offset, source.axes[view.rank() - 1].stride, shape)
    }

    pub(super) fn stack(&mut self, array: Var, rows: &[Value]) -> View {
        let length = Atom::from(rows.len() as i64);
        let to = self.place_array(array, &[vec![length], rows[0].shape()].concat());
        let constants = rows.iter().map(|row| if let Value::Scalar(atom) = row { atom.constant() } else { None });
        let whole_transfer = self.on_gpu() && self.place == Place::Host && to.is_dense(&mut self.out) == true.into();
        let fill = |lower: &mut Self, view: &View| {
            for (k, row) in rows.iter().enumerate() {
                lower.write_rows(std::slice::from_ref(view), (k as i64).into(), std::slice::from_ref(row));
            }
        };
        match constants.collect::<Option<Vec<Scalar>>>() {
            // A kernel could not read the host's table.
            Some(constants)
                if whole_transfer
                    || !(self.on_gpu() && self.place == Place::Host) && rows.len() as i128 > SHORT_COPY =>
            {
                let table =
                    self.out.value(Type::Memory { elem: self.elem(&to), space: Space::Constant }, Op::Table(constants));
                let table = View::dense(&mut self.out, table, &[length]);
                self.copy(&to, &table);
            }
            None if whole_transfer && to.rank() == 1 => {
                let staged = self.allocate_in(Space::Private, self.elem(&to), &[length]);
                fill(self, &staged);
                self.copy(&to, &staged);
            }
            _ => fill(self, &to),
        }
        to
    }
}
