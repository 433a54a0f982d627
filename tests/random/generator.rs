//! Writes well-typed programs whose results do not depend on the order of evaluation.
//!
//! An expression is asked for by its type, sizes included. Floats hold only the whole numbers from 0 to 7, so that sums
//! of their products are exact. Operators are truly associative, and no scatter writes an element twice.

use itertools::Itertools;
use kenaz::ir::Prim;

/// How many times each program is called.
const CALLS: usize = 4;
/// How often any one expression may run in a call.
const WORK_LIMIT: i64 = 4000;

#[derive(Clone, Debug, PartialEq)]
pub struct Size {
    pub text: String,
    /// The most that it can be in each call.
    bounds: [i64; CALLS],
}

impl Size {
    pub fn at_most(text: impl ToString, bound: i64) -> Self {
        Self { text: text.to_string(), bounds: [bound; CALLS] }
    }

    pub fn plus(&self, other: &Size) -> Self {
        let bounds = std::array::from_fn(|call| self.bounds[call] + other.bounds[call]);
        Self { text: format!("({self} + {other})"), bounds }
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub elem: Prim,
    pub shape: Vec<Size>,
    /// It is an index below this size.
    pub below: Option<Size>,
}

pub struct Generator {
    pub random: fastrand::Rng,
    pub scope: Vec<Variable>,
    pub sizes: Vec<Size>,
    /// The sizes of the loops and sweeps around the expression being written.
    around: Vec<Size>,
    /// A program keeps to a few types, so that its variables get used.
    elems: [Prim; 3],
    /// Whether some checks are left to chance.
    pub may_fail: bool,
    names: usize,
}

pub fn program(seed: u64) -> String {
    use Prim::{F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    let mut random = fastrand::Rng::with_seed(seed);
    let mut call = |odd_one_out: &[i64]| {
        let mut sizes = [random.i64(2..10), random.i64(1..7), *random.choice(odd_one_out).unwrap()];
        random.shuffle(&mut sizes);
        sizes
    };
    let calls: [_; CALLS] =
        [call(&[4, 8, 11]), call(&[0]), call(&[16, 17, 31, 32, 33]), call(&[64, 65, 129, 257, 300])];
    let size = |(axis, name): (usize, &str)| Size { text: name.into(), bounds: calls.map(|sizes| sizes[axis]) };
    let elems = [&[I32][..], &[I8, I16, I64, I64, U8, U16, U32, U64], &[I32, F32, F32, F64]];
    let mut generator = Generator {
        scope: Vec::new(),
        sizes: ["n", "m", "k"].into_iter().enumerate().map(size).collect(),
        around: Vec::new(),
        elems: elems.map(|choices| *random.choice(choices).unwrap()),
        may_fail: random.u8(..5) == 0,
        names: 0,
        random,
    };
    let (types, body) = generator.body();
    let inputs = calls.iter().map(|sizes| sizes.iter().join(" ")).join(" | ");
    format!("// test main: {inputs}\n\nentry main(n: i64, m: i64, k: i64) -> ({types}) {{\n{body}}}\n")
}

impl Generator {
    /// The result types and the text of the entry point.
    fn body(&mut self) -> (String, String) {
        let mut text = String::new();
        let (inputs, steps) = (3, self.random.usize(1..4));
        for step in 0..inputs + steps {
            let rank = if step < inputs { [1, 2, 2][step] } else { self.pick(&[0, 1, 1, 1, 2, 2, 3]) };
            let (elem, shape) = (self.elem(), self.shape(rank));
            let depth = self.random.usize(2..5);
            let value = if step < inputs {
                format!("opaque({})", self.noise(elem, &shape))
            } else {
                self.value(elem, &shape, depth)
            };
            text += &format!("    let {} = {value};\n", self.bind(elem, &shape));
        }
        let mut results = self.scope.split_off(inputs);
        // A value that only later steps use can be fused into them.
        if results.len() > 1 && !self.may_fail && self.random.bool() {
            results.remove(0);
        }
        text += &format!("    ({})\n", results.iter().map(|result| &result.name).join(", "));
        (results.iter().map(|result| "[]".repeat(result.shape.len()) + result.elem.into()).join(", "), text)
    }

    /// Elements that depend on every index in scope, and on nothing else.
    pub fn noise(&mut self, elem: Prim, shape: &[Size]) -> String {
        if let Some((size, row)) = shape.split_first() {
            return self.tabulate(size, |this, _| this.noise(elem, row));
        }
        let indices = self.scope.iter().filter(|variable| variable.below.is_some());
        let terms = indices.map(|index| format!("{} * {}", index.name, self.random.u32(3..99))).collect_vec();
        let mixed = terms.into_iter().chain([format!("{}i64", self.random.u8(..))]).join(" + ");
        convert(&format!("({mixed}) % 101 - 30"), elem)
    }

    pub fn value(&mut self, elem: Prim, shape: &[Size], depth: usize) -> String {
        if depth > 0 {
            match self.random.u8(..24) {
                0 => return self.branch(elem, shape, depth - 1),
                1 => return self.repeat(elem, shape, depth - 1),
                2 | 3 => return self.local(elem, shape, depth - 1),
                4 => return self.computed_size(elem, shape, depth - 1),
                _ => {}
            }
        }
        if shape.is_empty() { self.scalar(elem, depth) } else { self.array(elem, shape, depth) }
    }

    fn branch(&mut self, elem: Prim, shape: &[Size], depth: usize) -> String {
        let (condition, then) = (self.condition(depth), self.value(elem, shape, depth));
        format!("(if {condition} {{ {then} }} else {{ {} }})", self.value(elem, shape, depth))
    }

    fn repeat(&mut self, elem: Prim, shape: &[Size], depth: usize) -> String {
        let (first, rounds) = (self.value(elem, shape, depth), self.size_for(shape));
        self.under(&rounds, |this| {
            let (index, state) = (this.bind_index(&rounds), this.bind(elem, shape));
            let next = this.value(elem, shape, depth);
            if this.random.bool() {
                format!("(for {index} in 0..{rounds} with {state} = {first} {{ {next} }})")
            } else {
                format!(
                    "(while {index} < {rounds} with ({index}, {state}) = (0i64, {first}) {{ ({index} + 1, {next}) }}).1"
                )
            }
        })
    }

    fn local(&mut self, elem: Prim, shape: &[Size], depth: usize) -> String {
        let rank = self.random.usize(..3);
        let (own_elem, own_shape) = (self.elem(), self.shape(rank));
        let value = self.value(own_elem, &own_shape, depth);
        self.scoped(|this| {
            let name = this.bind(own_elem, &own_shape);
            format!("({{ let {name} = {value}; {} }})", this.value(elem, shape, depth + 1))
        })
    }

    /// Makes a size that only the data tells, and that the expression is likely to use.
    fn computed_size(&mut self, elem: Prim, shape: &[Size], depth: usize) -> String {
        let (name, value) = (self.name("size"), self.value(Prim::I64, &[], depth));
        let outer = self.sizes.len();
        self.sizes.resize(outer + 4, Size::at_most(&name, 4));
        let body = self.value(elem, shape, depth + 1);
        self.sizes.truncate(outer);
        format!("({{ let {name} = {value} % 5; {body} }})")
    }

    pub fn tabulate(&mut self, size: &Size, row: impl FnOnce(&mut Self, &str) -> String) -> String {
        self.under(size, |this| {
            let index = this.bind_index(size);
            format!("tabulate({size}, |{index}| {})", row(this, &index))
        })
    }

    /// Writes code that runs once for each index below a size, in a scope of its own.
    pub fn under(&mut self, size: &Size, write: impl FnOnce(&mut Self) -> String) -> String {
        self.around.push(size.clone());
        let text = self.scoped(write);
        self.around.pop();
        text
    }

    fn scoped(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let outer = self.scope.len();
        let text = write(self);
        self.scope.truncate(outer);
        text
    }

    pub fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}_{}", self.names)
    }

    pub fn bind(&mut self, elem: Prim, shape: &[Size]) -> String {
        let name = self.name(if shape.is_empty() { "x" } else { "xs" });
        self.scope.push(Variable { name: name.clone(), elem, shape: shape.to_vec(), below: None });
        name
    }

    pub fn bind_index(&mut self, size: &Size) -> String {
        let name = self.name("i");
        self.scope.push(Variable { name: name.clone(), elem: Prim::I64, shape: Vec::new(), below: Some(size.clone()) });
        name
    }

    /// One of the variables that pass a test. Later ones are likelier.
    pub fn variable(&mut self, test: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let found = self.scope.iter().filter(|variable| test(variable)).collect_vec();
        let mut position = || self.random.usize(..found.len().max(1));
        found.get(position().max(position())).copied().cloned()
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub fn elem(&mut self) -> Prim {
        self.elems[self.random.usize(..3)]
    }

    pub fn integer(&mut self) -> Prim {
        self.elems[self.random.usize(..2)]
    }

    fn shape(&mut self, rank: usize) -> Vec<Size> {
        let mut shape = Vec::new();
        for _ in 0..rank {
            shape.push(self.size_for(&shape));
        }
        shape
    }

    /// The size of one more axis for an array of this shape, within the limit on work.
    pub fn size_for(&mut self, shape: &[Size]) -> Size {
        let small = self.random.i64(1..4);
        let mut choices = self.sizes.clone();
        choices.push(Size::at_most(format!("{small}i64"), small));
        choices.retain(|size| {
            let work = |call: usize| -> i64 {
                self.around.iter().chain(shape).chain([size]).map(|size| size.bounds[call].max(1)).product()
            };
            (0..CALLS).all(|call| work(call) <= WORK_LIMIT)
        });
        self.random.choice(choices).unwrap_or(Size::at_most("1i64", 1))
    }
}

/// A number of any type as a value of this one.
pub fn convert(value: &str, elem: Prim) -> String {
    if elem.is_float() { format!("((({value}) as i32 & 7) as {elem})") } else { format!("(({value}) as {elem})") }
}
