//! What a statement can do. Sizes, indices, offsets and counts are `i64`.

use super::{Atom, Block, FunctionId, Prim, Scalar, ScalarOp, Space, Var};
use crate::error::Code;

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    // Both kinds of function.
    Scalar(ScalarOp, Vec<Atom>),
    If {
        condition: Atom,
        then: Block,
        otherwise: Block,
    },
    Loop(Box<Loop>),
    Call(FunctionId, Vec<Atom>),
    /// Ends the call with this error if the condition is false.
    Assert {
        condition: Atom,
        failure: Failure,
        message: Vec<MessagePart>,
    },
    /// The length of one axis of an array.
    Size {
        array: Var,
        axis: usize,
    },
    /// An `i64` that the user can set by name when running. Not inside a launch.
    Tunable {
        name: String,
        default: Atom,
    },

    /// Whether `size` is at least a tunable, for choosing between two versions of some work. Not inside a launch.
    Threshold {
        name: String,
        default: Atom,
        size: Atom,
    },

    // Array functions.
    /// An element, or a view that aliases the array. Axes left out are taken whole. Each element that
    /// is ever read or written must be in bounds.
    Index {
        array: Var,
        slice: Vec<Axis>,
    },
    /// Consumes the array, and gives it back with the slice replaced. The slice must be in bounds, and the value must
    /// have its shape and not alias the array.
    Update {
        array: Var,
        slice: Vec<Axis>,
        value: Atom,
    },
    /// A view whose axis `k` is the array's axis `order[k]`.
    Transpose {
        array: Var,
        order: Vec<usize>,
    },
    /// The same elements in row-major order, in a shape of rank 1 or more that must hold as many. Aliases the array.
    Reshape {
        array: Var,
        shape: Vec<Atom>,
    },
    /// An equal array that aliases nothing.
    Copy(Var),
    /// A new array with unspecified elements. No size may be negative.
    Scratch {
        elem: Prim,
        shape: Vec<Atom>,
    },
    /// A new array of these rows: one or more scalars, or arrays that must have one shape.
    Stack(Vec<Atom>),
    /// The operand itself, which the optimiser may not look through.
    Opaque(Atom),
    Sweep(Box<Sweep>),
    /// Gives the inputs of this iteration of a sweep, combined with those of all earlier ones. Each operator takes as
    /// many inputs as it has neutral elements. A sweep has at most one scan, directly in its body, and the operators
    /// use no variable that the body binds.
    Scan {
        operators: Vec<Operator>,
        inputs: Vec<Atom>,
    },
    Accumulate(Box<Accumulate>),
    /// Writes one value to each array of an accumulator, at an index of its leading axes, or does nothing if the index
    /// is out of bounds. A value that is an array must have the shape of the remaining axes.
    Contribute {
        accumulator: Var,
        index: Vec<Atom>,
        values: Vec<Atom>,
    },

    // Procedures.
    /// The `Global` memory that holds an array.
    MemoryOf(Var),
    /// The array of this shape that starts a block of `Global` memory.
    ArrayOf {
        memory: Var,
        shape: Vec<Atom>,
    },
    /// New memory with unspecified contents, in any space but `Constant`.
    Alloc {
        space: Space,
        elem: Prim,
        count: Atom,
    },
    /// `Constant` memory holding one or more values of one type.
    Table(Vec<Scalar>),
    /// Reads a scalar or, if the result is a vector, consecutive scalars. In a launch, the offset of a vector must be
    /// a multiple of its lanes.
    Load {
        memory: Var,
        offset: Atom,
        access: Access,
    },
    /// Writes a scalar or a vector if `when` is true. Only then must the offset be in bounds.
    Store {
        memory: Var,
        offset: Atom,
        value: Atom,
        when: Atom,
        access: Access,
    },
    /// Copies between ranges that are in bounds and do not overlap. A count of zero does nothing.
    Transfer {
        to: Var,
        to_offset: Atom,
        from: Var,
        from_offset: Atom,
        count: Atom,
    },
    /// Counts one more reference to `Global` memory, or to an array's. `Alloc` gives the first, a procedure borrows its
    /// arguments, and its caller gets one reference with each result. The memory planner writes these counts, and
    /// discards any that it finds.
    Retain(Var),
    /// Drops a reference, and frees the memory with the last.
    Release(Var),
    /// A vector of these scalars.
    Pack(Vec<Atom>),
    Lane {
        vector: Var,
        lane: usize,
    },
    /// Runs the body, and gives its results. The profile shows it as one event.
    Measure {
        name: String,
        body: Block,
    },
    /// Runs the body in each thread of a grid of blocks, on three axes. The body sees the variables around it, gives no
    /// results, and holds no other launch. An empty grid does nothing.
    Launch {
        name: String,
        blocks: [Atom; 3],
        threads: [Atom; 3],
        body: Block,
    },
    /// Runs the body, which gives no results, for each index below the count, shared out among the members of a level.
    /// It implies no barrier.
    Forall {
        level: Level,
        index: Var,
        count: Atom,
        body: Block,
    },
    /// An `i64` that describes the machine or the launch.
    Query(Query),
    /// In a launch, limits what a failure skips. If an assert in the body fails, the call still fails, but this thread
    /// goes on with `fallback` for results, so that it reaches the barriers and neighbours that wait for it.
    Guard {
        body: Block,
        fallback: Vec<Atom>,
    },
    /// In a launch, waits for every thread of the group, and makes their writes visible to each other.
    Barrier(Group),
    /// In a launch, makes this thread's earlier writes visible to the whole device before its later ones.
    Fence,
    /// In a launch, gives the scalar that another lane of the warp passes, or this lane's own if there is no such lane.
    /// Every lane of the warp must take part.
    Shuffle {
        from: Shuffle,
        value: Atom,
        lane: Atom,
    },
    /// Combines a value into memory in one step, and gives what was there.
    Atomic {
        op: AtomicOp,
        memory: Var,
        offset: Atom,
        value: Atom,
    },
    /// Stores a scalar in one step if memory holds the bits of `expected`, and gives what was there.
    CompareExchange {
        memory: Var,
        offset: Atom,
        expected: Atom,
        value: Atom,
    },
}

/// Runs its body repeatedly. The body gives the next value of each parameter, and the loop gives the last.
#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    /// An array may change shape from round to round. If the body consumes one, the loop consumes its initial value.
    pub params: Vec<Var>,
    pub initial: Vec<Atom>,
    pub form: LoopForm,
    pub body: Block,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LoopForm {
    /// Counts in any integer type while below `end`. The step must be positive and must not overflow the index.
    For { index: Var, start: Atom, end: Atom, step: Atom, hint: LoopHint },
    /// Repeats while the parameter at this position, a `bool`, is true.
    While { condition: usize },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum LoopHint {
    Plain,
    /// Promises that no round reads or writes memory that another writes, so that rounds can run as vector lanes.
    Simd,
    /// Wholly if the bounds are constants, and otherwise by a few rounds.
    Unroll,
    /// Runs too few rounds to be worth vectorising or unrolling.
    Short,
}

/// The one parallel skeleton: map, reduce and scan, and any fusion of them.
///
/// The body runs for each index below `width`, in any order, and consumes nothing bound outside it. It gives the
/// inputs of each reduction, then one row of each array. The sweep gives the reduced values, then the new arrays; none
/// aliases anything. If several iterations fail, any one of them is reported.
#[derive(Clone, Debug, PartialEq)]
pub struct Sweep {
    /// Must not be negative.
    pub width: Atom,
    pub index: Var,
    pub body: Block,
    pub reductions: Vec<Operator>,
    /// For each array, the shape that every row must have. Empty if the rows are scalars.
    pub row_shapes: Vec<Vec<Atom>>,
}

impl Sweep {
    /// How many of the results are reduced values.
    pub fn reduced(&self) -> usize {
        self.reductions.iter().map(|operator| operator.neutral.len()).sum()
    }
}

/// An associative function on tuples of scalars and arrays. Every array must keep the shape of its neutral element.
/// The body consumes neither its parameters nor anything bound outside it, and contributes to no outer accumulator.
#[derive(Clone, Debug, PartialEq)]
pub struct Operator {
    /// The components of the left operand, then those of the right.
    pub params: Vec<Var>,
    pub body: Block,
    pub neutral: Vec<Atom>,
    /// A promise that the order of operands does not matter.
    pub commutative: bool,
}

/// Scatter and histogram. Consumes some arrays, lets the body [`Op::Contribute`] to them, also from inside sweeps, and
/// gives the updated arrays and then the body's results.
#[derive(Clone, Debug, PartialEq)]
pub struct Accumulate {
    pub accumulator: Var,
    /// One or more, whose first `rank` axes must have the same lengths.
    pub arrays: Vec<Var>,
    /// How many indices a contribution has: 1 or more.
    pub rank: usize,
    /// Combines the old value, on the left, with a contribution, and must be commutative. Without one a contribution
    /// overwrites, and of those that different iterations of a sweep make to one element, any may win.
    pub operator: Option<Operator>,
    pub body: Block,
}

/// How one axis is indexed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    At(Atom),
    /// The stride may be negative. If the count is zero, the start can be anything.
    Range {
        start: Atom,
        count: Atom,
        stride: Atom,
    },
}

/// Which error a failed assert is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Failure {
    Assertion,
    Bounds,
    Division,
    Size,
    /// The arguments of an entry point do not have the shapes that it declares.
    Argument,
    Limit,
}

impl Failure {
    pub fn code(self) -> Code {
        match self {
            Failure::Assertion => Code::AssertionFailed,
            Failure::Bounds => Code::IndexOutOfBounds,
            Failure::Division => Code::DivisionByZero,
            Failure::Size => Code::SizeMismatch,
            Failure::Argument => Code::ArgumentShape,
            Failure::Limit => Code::LimitExceeded,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum MessagePart {
    Text(String),
    /// A scalar, written without a type suffix.
    Value(Atom),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Access {
    Plain,
    /// Goes to memory every time, to see or be seen by other blocks.
    Volatile,
    /// For loads: promises that nothing writes this element while the launch runs.
    ReadOnly,
}

/// Who shares the indices of a `Forall`. In a launch, member `m` of `n` takes `m`, `m + n` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    /// Outside a launch: the CPU's threads. It ends when every index is done.
    Core,
    /// All threads of the launch.
    Grid,
    /// The blocks of the launch. All threads of a block run its index together.
    Block,
    /// The warps of a block. All lanes of a warp run its index together.
    Warp,
    /// The threads of a block.
    Thread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Group {
    Block,
    Warp,
}

/// Where a query has an axis, it is 0, 1 or 2, and the query is for launches only. Threads are numbered with axis 0
/// varying fastest, and consecutive threads form warps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    ThreadIndex(u8),
    BlockIndex(u8),
    BlockSize(u8),
    GridSize(u8),
    WarpWidth,
    /// Outside a launch: the threads that share a `Forall` over cores.
    Cores,
    /// Outside a launch: how many threads the device can hold at once.
    DeviceThreads,
    /// Outside a launch: the bytes of shared memory that a block can have.
    SharedBytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Shuffle {
    /// The lane with this number.
    Lane,
    /// The lane this many below.
    Up,
    /// The lane this many above.
    Down,
    /// The lane whose number differs in these bits.
    Xor,
}

/// On 32-bit and 64-bit integers; `Add` also on `f32` and `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum AtomicOp {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
    Exchange,
}
