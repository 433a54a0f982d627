//! Expressions that give a scalar.

use itertools::Itertools;
use kenaz::ir::Prim;

use crate::generator::{Generator, Size, convert};

impl Generator {
    pub fn scalar(&mut self, elem: Prim, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(elem) };
        match self.random.u8(..12) {
            0..4 => self.arithmetic(elem, depth),
            4..7 => {
                let size = self.size_for(&[]);
                let (operator, values) = (self.operator(elem), self.value(elem, &[size], depth));
                self.narrow(format!("reduce({operator}, {values})"), elem, 0)
            }
            7 => {
                let size = self.size_for(&[]);
                let pair = self.name("pair");
                let reduced = format!("reduce({})", self.affine_maps(&size, depth));
                convert(&format!("{{ let {pair} = {reduced}; {pair}.0 ^ {pair}.1 }}"), elem)
            }
            8 => {
                let size = self.size_for(&[]);
                let (values, kept) = (self.value(elem, std::slice::from_ref(&size), depth), self.name("x"));
                let operator = self.operator(elem);
                self.narrow(format!("reduce({operator}, filter(|{kept}| {kept} > 3, {values}))"), elem, 0)
            }
            9 => {
                let shape = [self.size_for(&[])];
                let (values, name) = (self.value(elem, &shape, depth), self.name("xs"));
                format!("({{ let {name} = {values}; {} }})", self.element(&name, elem, &shape, depth))
            }
            _ => self.read(elem, depth),
        }
    }

    fn leaf(&mut self, elem: Prim) -> String {
        match (self.random.u8(..8), self.variable(|variable| variable.shape.is_empty())) {
            (0, _) => format!("{}{elem}", self.random.u8(..8)),
            (1..6, Some(variable)) if variable.elem == elem => variable.name,
            (1..6, Some(variable)) => convert(&variable.name, elem),
            _ => self.read(elem, 0),
        }
    }

    fn arithmetic(&mut self, elem: Prim, depth: usize) -> String {
        let (a, b) = (self.value(elem, &[], depth), self.value(elem, &[], depth));
        match self.random.u8(..10) {
            0 => format!("{}({a}, {b})", self.pick(&["min", "max"])),
            _ if elem.is_float() => convert(&format!("{a} {} {b}", self.pick(&["+", "*"])), elem),
            1 if self.may_fail => format!("({a} {} {b})", self.pick(&["/", "%"])),
            1 => format!("({a} {} ({b} | 1))", self.pick(&["/", "%"])),
            2 => format!("({a} {} {} + {b})", self.pick(&["/", "%", "*"]), self.pick(&[1, 2, 3, 4, 7, 16])),
            _ => format!("({a} {} {b})", self.pick(&["+", "+", "-", "*", "*", "&", "|", "^", "<<", ">>"])),
        }
    }

    pub fn condition(&mut self, depth: usize) -> String {
        let elem = self.elem();
        let (a, b) = (self.value(elem, &[], depth), self.leaf(elem));
        let comparison = format!("{a} {} {b}", self.pick(&["<", "<=", "==", "!=", ">"]));
        if depth > 0 && self.random.u8(..4) == 0 {
            return format!("({comparison} {} {})", self.pick(&["&&", "||"]), self.condition(depth - 1));
        }
        comparison
    }

    /// An element of an array in scope.
    fn read(&mut self, elem: Prim, depth: usize) -> String {
        let array = self.variable(|variable| !variable.shape.is_empty()).expect("the inputs are arrays");
        let element = self.element(&array.name, array.elem, &array.shape, depth);
        if array.elem == elem { element } else { convert(&element, elem) }
    }

    fn element(&mut self, array: &str, elem: Prim, shape: &[Size], depth: usize) -> String {
        let mut guards = Vec::new();
        let indices = shape.iter().map(|size| self.index(size, depth, &mut guards)).join(", ");
        if guards.is_empty() {
            return format!("{array}[{indices}]");
        }
        format!("(if {} {{ {array}[{indices}] }} else {{ 1{elem} }})", guards.join(" && "))
    }

    /// An index that is in bounds if the guards hold, unless the program may fail.
    pub fn index(&mut self, size: &Size, depth: usize, guards: &mut Vec<String>) -> String {
        let own = self.variable(|variable| variable.below.as_ref() == Some(size));
        let (Some(own), choice @ 0..12) = (own, self.random.u8(..13)) else {
            guards.push(format!("{size} > 0"));
            let any = if depth == 0 { self.noise(Prim::I64, &[]) } else { self.value(Prim::I64, &[], depth - 1) };
            let excess = if self.may_fail && self.random.u8(..4) == 0 { " + 1" } else { "" };
            return format!("{any} % ({size}{excess})");
        };
        let (index, reach) = (own.name, self.random.u8(1..3));
        match choice {
            0 => format!("max({index} - {reach}, 0)"),
            1 => format!("min({index} + {reach}, {size} - 1)"),
            2 => format!("({index} + {reach}) % {size}"),
            3 => format!("{size} - 1 - {index}"),
            4 => {
                guards.push(format!("{index} >= {reach}"));
                format!("{index} - {reach}")
            }
            5 if self.may_fail => format!("{index} + {index} / 30"),
            _ => index,
        }
    }

    /// An associative and commutative function and its neutral element, as two arguments.
    pub fn operator(&mut self, elem: Prim) -> String {
        let (function, neutral) = self.monoid(elem);
        format!("{function}, {neutral}")
    }

    pub fn monoid(&mut self, elem: Prim) -> (&'static str, String) {
        let (least, greatest) = if elem.is_float() { (0, 7) } else { elem.range() };
        let choices = [("+", 0), ("+", 0), ("max", least), ("min", greatest), ("+", 0), ("^", 0), ("|", 0), ("*", 1)];
        let (function, neutral) = self.pick(&choices[..if elem.is_float() { 4 } else { 8 }]);
        (function, format!("{neutral}{elem}"))
    }

    /// The arguments of a reduction or scan that composes maps `x * a + b`, which is not commutative.
    pub fn affine_maps(&mut self, size: &Size, depth: usize) -> String {
        let elem = self.integer();
        let maps = self.tabulate(size, |this, _| {
            format!("({} | 1, {})", this.value(elem, &[], depth), this.value(elem, &[], depth))
        });
        format!("|(a, b), (c, d)| (a * c, b * c + d), (1{elem}, 0{elem}), {maps}")
    }

    /// Brings sums of floats back to small whole numbers.
    pub fn narrow(&mut self, value: String, elem: Prim, rank: usize) -> String {
        if !elem.is_float() {
            return value;
        }
        if rank == 0 {
            return convert(&value, elem);
        }
        let (row, barrier) = (self.name("sum"), self.pick(&["opaque", ""]));
        format!("map(|{row}| {}, {barrier}({value}))", self.narrow(row.clone(), elem, rank - 1))
    }
}
