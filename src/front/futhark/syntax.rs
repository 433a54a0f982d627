//! The syntax tree of Futhark's IR, the same for every version. Attributes and certificates are left out.

use std::borrow::Cow;

use crate::error::{Code, Error};
use crate::ir::{self, OpaqueForm, Prim, Scalar, Signature, ValueType};
use crate::location::Location;

pub struct Program<'a> {
    pub types: Vec<TypeDeclaration>,
    pub constants: Vec<(Statement<'a>, Uses<'a>)>,
    pub functions: Vec<Function<'a>>,
}

pub struct TypeDeclaration {
    pub name: String,
    /// Empty where the fields imply them.
    pub components: Vec<ValueType>,
    pub form: OpaqueForm,
    pub place: Place,
}

/// What a top-level item mentions, in types and certificates too.
#[derive(Default)]
pub struct Uses<'a> {
    pub tags: Vec<u64>,
    pub callees: Vec<&'a str>,
}

pub struct Function<'a> {
    pub name: &'a str,
    pub entry: Option<Signature>,
    pub params: Vec<Binder<'a>>,
    pub results: Vec<Type<'a>>,
    pub body: Body<'a>,
    pub uses: Uses<'a>,
    pub place: Place,
}

/// A word of the IR text.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub line: u32,
    pub column: u32,
    pub end_column: u32,
}

impl Place {
    pub fn location(self) -> Location {
        let Self { line, column, end_column } = self;
        Location { line, column, end_line: line, end_column, ..Location::default() }
    }

    pub fn error(self, code: Code, message: impl Into<String>) -> Error {
        Error::new(code, message).at(&Some(self.location().into()))
    }
}

/// A variable. Its tag alone identifies it.
#[derive(Clone, Copy, PartialEq)]
pub struct Name<'a> {
    pub base: &'a str,
    pub tag: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operand<'a> {
    Var(Name<'a>),
    Const(Scalar),
    /// As a size: the result at this position.
    Existential(usize),
}

pub struct Type<'a> {
    pub unique: bool,
    pub shape: Vec<Operand<'a>>,
    pub elem: Prim,
    /// For an accumulator, the certificate that says which one it is.
    pub accumulator: Option<Name<'a>>,
}

impl Type<'_> {
    pub fn core(&self) -> ir::Type {
        ir::Type::array(self.elem, self.shape.len())
    }

    pub fn is_value(&self) -> bool {
        self.accumulator.is_none()
    }
}

pub struct Binder<'a> {
    pub name: Name<'a>,
    pub ty: Type<'a>,
}

#[derive(Default)]
pub struct Body<'a> {
    pub statements: Vec<Statement<'a>>,
    pub results: Vec<Operand<'a>>,
}

pub struct Statement<'a> {
    pub pattern: Vec<Binder<'a>>,
    pub expression: Expression<'a>,
    pub place: Place,
    /// The source locations printed with the statement, outermost first.
    pub provenance: Option<Cow<'a, str>>,
    /// The location of the first assert within the statement that is not in Futhark's prelude.
    pub landmark: Option<Cow<'a, str>>,
}

#[derive(Default)]
pub struct Lambda<'a> {
    pub params: Vec<Binder<'a>>,
    pub results: Vec<Type<'a>>,
    pub body: Body<'a>,
}

pub struct Operator<'a> {
    pub lambda: Lambda<'a>,
    pub neutral: Vec<Operand<'a>>,
    pub commutative: bool,
}

pub enum Expression<'a> {
    /// Also `trace`, and reshapes that only rename sizes.
    Operand(Operand<'a>),
    Primitive(&'a str, Vec<Operand<'a>>),
    Convert(&'a str, Operand<'a>, Prim),
    Opaque(Operand<'a>),
    UserParam(&'a str, Operand<'a>),
    Assert(Operand<'a>, Vec<MessagePart<'a>>),
    Apply(&'a str, Vec<Operand<'a>>),
    /// Also `if`.
    Match {
        subjects: Vec<Operand<'a>>,
        cases: Vec<(Vec<Option<Scalar>>, Body<'a>)>,
        default: Body<'a>,
    },
    Loop {
        params: Vec<Binder<'a>>,
        initial: Vec<Operand<'a>>,
        form: LoopForm<'a>,
        body: Body<'a>,
    },
    Array(ArrayOp<'a>),
    Soac(Box<Soac<'a>>),
    WithAcc(Vec<Destination<'a>>, Lambda<'a>),
    UpdateAcc {
        accumulator: Name<'a>,
        index: Vec<Operand<'a>>,
        values: Vec<Operand<'a>>,
    },
}

pub enum MessagePart<'a> {
    Text(Cow<'a, str>),
    Value(Operand<'a>),
}

pub enum LoopForm<'a> {
    For { index: Name<'a>, end: Operand<'a> },
    While(Name<'a>),
}

/// An operation that gives one array, whose shape is in the pattern.
pub enum ArrayOp<'a> {
    Index(Name<'a>, Vec<Axis<'a>>),
    Update {
        array: Name<'a>,
        slice: Vec<Axis<'a>>,
        value: Operand<'a>,
        checked: bool,
    },
    FlatIndex(Name<'a>, FlatSlice<'a>),
    FlatUpdate(Name<'a>, FlatSlice<'a>, Name<'a>),
    Literal(Vec<Operand<'a>>),
    Iota {
        count: Operand<'a>,
        start: Operand<'a>,
        step: Operand<'a>,
    },
    /// With no axes, a copy.
    Replicate(Vec<Operand<'a>>, Operand<'a>),
    Scratch,
    Reshape(Name<'a>),
    Rearrange(Name<'a>, Vec<usize>),
    Concat(usize, Vec<Name<'a>>),
}

pub enum Axis<'a> {
    At(Operand<'a>),
    Range { start: Operand<'a>, count: Operand<'a>, stride: Operand<'a> },
}

pub struct FlatSlice<'a> {
    pub offset: Operand<'a>,
    /// The count and stride of each axis.
    pub axes: Vec<(Operand<'a>, Operand<'a>)>,
}

/// A second-order array combinator: runs its lambda on each row of its inputs.
pub struct Soac<'a> {
    pub width: Operand<'a>,
    pub inputs: Vec<Operand<'a>>,
    pub lambda: Lambda<'a>,
    pub form: SoacForm<'a>,
}

pub enum SoacForm<'a> {
    Screma {
        scans: Vec<Operator<'a>>,
        reductions: Vec<Operator<'a>>,
        post: Option<Lambda<'a>>,
    },
    /// `scatter` and `hist`: the lambda gives every index, then every value.
    Scatter(Vec<Destination<'a>>),
    Stream(Vec<Operand<'a>>),
    FlatMap,
}

/// Arrays that are updated together, at indices within `shape`.
pub struct Destination<'a> {
    pub shape: Vec<Operand<'a>>,
    pub arrays: Vec<Name<'a>>,
    pub operator: Option<Operator<'a>>,
    /// How many updates each iteration of a `scatter` or `hist` makes.
    pub writes: usize,
}
