//! Expressions that give an array.

use std::slice::from_ref;

use kenaz::ir::Prim;

use crate::generator::{Generator, Size, convert};

impl Generator {
    pub fn array(&mut self, elem: Prim, shape: &[Size], depth: usize) -> String {
        let (size, row) = (&shape[0], &shape[1..]);
        let known = self.variable(|variable| variable.elem == elem && variable.shape == shape);
        if let Some(variable) = known.filter(|_| depth == 0 || self.random.u8(..5) == 0) {
            return variable.name;
        }
        let Some(depth) = depth.checked_sub(1) else { return self.tabulate(size, |this, _| this.value(elem, row, 0)) };
        match (self.random.u8(..24), shape) {
            (0..3, [_]) => {
                let (operator, values) = (self.operator(elem), self.value(elem, shape, depth));
                self.narrow(format!("scan({operator}, {values})"), elem, 1)
            }
            (3, [_]) => format!("map(|(a, b)| {}, scan({}))", convert("a ^ b", elem), self.affine_maps(size, depth)),
            (4, [_] | [_, _]) => self.combine_rows(elem, shape, depth),
            (5 | 6, [_]) => self.histogram(elem, size, depth),
            (0 | 1, [rows, columns]) => self.matrix_product(elem, rows, columns, depth),
            (2 | 3, [first, second, rest @ ..]) => {
                format!("transpose({})", self.value(elem, &[&[second.clone(), first.clone()], rest].concat(), depth))
            }
            (5, [rows, columns]) => {
                format!("reshape({}, {rows}, {columns})", self.value(elem, &[columns.clone(), rows.clone()], depth))
            }
            (7, _) => self.scatter(elem, shape, depth),
            (8 | 9, _) => self.slice(elem, shape, depth),
            (10 | 11, _) => self.update(elem, shape, depth),
            (12, _) => format!("replicate({size}, {})", self.value(elem, row, depth)),
            (13, _) => format!("{}({})", self.pick(&["opaque", "copy"]), self.value(elem, shape, depth)),
            (14..19, _) => self.map(elem, shape, depth),
            _ => self.tabulate(size, |this, _| this.value(elem, row, depth + usize::from(!row.is_empty()))),
        }
    }

    fn map(&mut self, elem: Prim, shape: &[Size], depth: usize) -> String {
        let size = &shape[0];
        let mut inputs = Vec::new();
        for _ in 0..self.random.usize(1..3) {
            let known = self.variable(|variable| variable.shape.first() == Some(size));
            inputs.push(match known.filter(|_| self.random.bool()) {
                Some(variable) => (variable.name, variable.elem, variable.shape),
                None => {
                    let (elem, row) = (self.elem(), self.size_for(from_ref(size)));
                    let shape = [size.clone(), row][..self.random.usize(1..3)].to_vec();
                    (self.value(elem, &shape, depth), elem, shape)
                }
            });
        }
        self.under(size, |this| {
            let params: Vec<_> = inputs.iter().map(|(_, elem, shape)| this.bind(*elem, &shape[1..])).collect();
            let arrays = itertools::join(inputs.iter().map(|input| &input.0), ", ");
            format!("map(|{}| {}, {arrays})", params.join(", "), this.value(elem, &shape[1..], depth))
        })
    }

    /// A reduction or a scan whose operator works on whole rows.
    fn combine_rows(&mut self, elem: Prim, shape: &[Size], depth: usize) -> String {
        let (skeleton, input) = match shape {
            [width] => ("reduce", vec![self.size_for(shape), width.clone()]),
            _ => ("scan", shape.to_vec()),
        };
        let ((function, neutral), values) = (self.monoid(elem), self.value(elem, &input, depth));
        let text = format!("{skeleton}(|a, b| map({function}, a, b), replicate({}, {neutral}), {values})", input[1]);
        self.narrow(text, elem, shape.len())
    }

    fn matrix_product(&mut self, elem: Prim, rows: &Size, columns: &Size, depth: usize) -> String {
        let inner = self.size_for(&[rows.clone(), columns.clone()]);
        let a = self.value(elem, &[rows.clone(), inner.clone()], depth);
        let b = self.value(elem, &[inner, columns.clone()], depth);
        let (left, right, barrier) = (self.name("a"), self.name("b"), self.pick(&["opaque", "opaque", ""]));
        let dot = format!("reduce(+, 0{elem}, map(*, row, column))");
        let product = format!("map(|row| map(|column| {dot}, transpose({right})), {left})");
        self.narrow(format!("({{ let {left} = {barrier}({a}); let {right} = {barrier}({b}); {product} }})"), elem, 2)
    }

    fn histogram(&mut self, elem: Prim, bins: &Size, depth: usize) -> String {
        let count = self.size_for(&[]);
        let keys = self.tabulate(&count, |this, _| format!("{} % ({bins} + 2) - 1", this.value(Prim::I64, &[], depth)));
        let (operator, values) = (self.operator(elem), self.value(elem, &[count], depth));
        self.narrow(format!("histogram({operator}, {bins}, {keys}, {values})"), elem, 1)
    }

    fn scatter(&mut self, elem: Prim, shape: &[Size], depth: usize) -> String {
        let count = self.size_for(&shape[1..]);
        let keys = self.tabulate(&count, |this, index| {
            this.pick(&[format!("{} - 1 - {index}", shape[0]), format!("2 * {index} - 3"), format!("{index} ^ 5")])
        });
        let values = self.value(elem, &[&[count], &shape[1..]].concat(), depth);
        format!("scatter(copy({}), {keys}, {values})", self.value(elem, shape, depth))
    }

    fn slice(&mut self, elem: Prim, shape: &[Size], depth: usize) -> String {
        let axis = self.random.usize(..shape.len());
        let size = &shape[axis];
        let (whole, range) = match self.random.u8(..3) {
            0 => (size.clone(), format!("{size} - 1..+{size} by -1")),
            1 => (size.plus(size), format!("1..+{size} by 2")),
            _ => (size.plus(&Size::at_most(3, 3)), format!("{}..+{size}", self.random.u8(..4))),
        };
        let mut source = shape.to_vec();
        source[axis] = whole;
        format!("({})[{}{range}]", self.value(elem, &source, depth), ".., ".repeat(axis))
    }

    /// A loop that replaces rows in place, each time with a value that may read the array.
    fn update(&mut self, elem: Prim, shape: &[Size], depth: usize) -> String {
        let first = self.value(elem, shape, depth);
        let rounds = if self.random.bool() { shape[0].clone() } else { self.size_for(&shape[1..]) };
        self.under(&rounds, |this| {
            let (round, state) = (this.bind_index(&rounds), this.bind(elem, shape));
            let mut guards = Vec::new();
            let (index, row) = (this.index(&shape[0], depth, &mut guards), this.value(elem, &shape[1..], depth));
            let row = if shape.len() > 1 { format!("copy({row})") } else { row };
            let mut next = format!("{state}[{index} := {row}]");
            if !guards.is_empty() {
                next = format!("if {} {{ {next} }} else {{ {state} }}", guards.join(" && "));
            }
            format!("(for {round} in 0..{rounds} with {state} = copy({first}) {{ {next} }})")
        })
    }
}
