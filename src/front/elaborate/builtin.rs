//! The built-in functions, whose names are also how core operations are spelt.

use std::fmt;

use super::Elaborator;
use super::value::Value;
use crate::error::Result;
use crate::ir::{Access, AtomicOp, Failure, Group, Level, MessagePart, Op, Prim, ScalarOp, Shuffle, Space, Type};

/// The operations that have an operator, with its arity.
pub const SYMBOLS: [(ScalarOp, &str, usize); 17] = {
    use ScalarOp::*;
    [
        (Add, "+", 2),
        (Sub, "-", 2),
        (Mul, "*", 2),
        (Div, "/", 2),
        (Mod, "%", 2),
        (Pow, "**", 2),
        (Neg, "-", 1),
        (And, "&", 2),
        (Or, "|", 2),
        (Xor, "^", 2),
        (Not, "!", 1),
        (Shl, "<<", 2),
        (Shr, ">>", 2),
        (Eq, "==", 2),
        (Ne, "!=", 2),
        (Lt, "<", 2),
        (Le, "<=", 2),
    ]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    Scalar(ScalarOp),
    Assert(Failure),
    General(General),
    Array(ArrayFunction),
    Skeleton(Skeleton),
    Memory(MemoryFunction),
    Parallel(Parallel),
    Alloc(Space),
    Load(Access),
    Store(Access),
    Atomic(AtomicOp),
    Forall(Level),
    Barrier(Group),
    Shuffle(Shuffle),
}

macro_rules! names {
    ($($name:ident { $($variant:ident),* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { $($variant),* }
    )*};
}

names! {
    General { Bitcast, Len, Size, Tunable, Threshold }
    ArrayFunction { Zip, Unzip, Transpose, Permute, Reshape, Flatten, Copy, Scratch, ScratchLike, Opaque }
    Skeleton {
        Map, Tabulate, Reduce, ReduceCommutative, Scan, Sweep, Rows, Operator, Commutative, Prefix, Accumulate,
        Contribute
    }
    MemoryFunction { MemoryOf, ArrayOf, Table, Transfer, Retain, Release, Pack, Lane, CompareExchange }
    Parallel {
        Measure, Launch, Guard, Fence, ThreadIndex, BlockIndex, BlockSize, GridSize, WarpWidth, Cores, DeviceThreads,
        SharedBytes
    }
}

impl Builtin {
    pub fn named(name: &str) -> Option<Self> {
        let whole = (name.parse().map(Builtin::Scalar).or_else(|_| name.parse().map(Builtin::General)))
            .or_else(|_| name.parse().map(Builtin::Array))
            .or_else(|_| name.parse().map(Builtin::Skeleton))
            .or_else(|_| name.parse().map(Builtin::Memory))
            .or_else(|_| name.parse().map(Builtin::Parallel));
        whole.ok().or_else(|| match name.split_once('_').map_or((name, None), |(family, rest)| (family, Some(rest))) {
            ("assert", rest) => rest.map_or(Ok(Failure::Assertion), str::parse).ok().map(Builtin::Assert),
            ("load", rest) => rest.map_or(Ok(Access::Plain), str::parse).ok().map(Builtin::Load),
            ("store", rest) => rest.map_or(Ok(Access::Plain), str::parse).ok().map(Builtin::Store),
            ("alloc", rest) => rest?.parse().ok().map(Builtin::Alloc),
            ("atomic", rest) => rest?.parse().ok().map(Builtin::Atomic),
            ("forall", rest) => rest?.parse().ok().map(Builtin::Forall),
            ("barrier", rest) => rest?.parse().ok().map(Builtin::Barrier),
            ("shuffle", rest) => rest?.parse().ok().map(Builtin::Shuffle),
            _ => None,
        })
    }
}

impl fmt::Display for Builtin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Builtin::Scalar(name) => name.fmt(f),
            Builtin::General(name) => name.fmt(f),
            Builtin::Array(name) => name.fmt(f),
            Builtin::Skeleton(name) => name.fmt(f),
            Builtin::Memory(name) => name.fmt(f),
            Builtin::Parallel(name) => name.fmt(f),
            Builtin::Assert(Failure::Assertion) => f.write_str("assert"),
            Builtin::Load(Access::Plain) => f.write_str("load"),
            Builtin::Store(Access::Plain) => f.write_str("store"),
            Builtin::Assert(failure) => write!(f, "assert_{failure}"),
            Builtin::Load(access) => write!(f, "load_{access}"),
            Builtin::Store(access) => write!(f, "store_{access}"),
            Builtin::Alloc(space) => write!(f, "alloc_{space}"),
            Builtin::Atomic(op) => write!(f, "atomic_{op}"),
            Builtin::Forall(level) => write!(f, "forall_{level}"),
            Builtin::Barrier(group) => write!(f, "barrier_{group}"),
            Builtin::Shuffle(from) => write!(f, "shuffle_{from}"),
        }
    }
}

impl<'a> Elaborator<'a> {
    pub(super) fn builtin(&mut self, builtin: Builtin, args: &[Value<'a>]) -> Result<Value<'a>> {
        match builtin {
            Builtin::Scalar(op) => self.apply(op, &op.to_string(), args, false),
            Builtin::Assert(failure) => self.assert(failure, args),
            Builtin::General(function) => self.general(function, args),
            Builtin::Array(function) => {
                self.only_in_array_functions(format_args!("`{builtin}`"))?;
                self.array_function(function, args)
            }
            Builtin::Skeleton(skeleton) => {
                self.only_in_array_functions(format_args!("`{builtin}`"))?;
                self.skeleton(skeleton, args)
            }
            _ if self.state.procedure => self.procedural(builtin, args),
            _ => self.fail(format!("`{builtin}` can be used only in a `proc`")),
        }
    }

    pub(super) fn only_in_array_functions(&self, what: impl fmt::Display) -> Result<()> {
        if self.state.procedure { self.fail(format!("{what} cannot be used in a `proc`")) } else { Ok(()) }
    }

    /// Rejects a call whose arguments do not have this form.
    pub(super) fn usage<T>(&self, name: impl fmt::Display, params: &str) -> Result<T> {
        self.fail(format!("expected a call of the form `{name}({params})`"))
    }

    fn assert(&mut self, failure: Failure, args: &[Value<'a>]) -> Result<Value<'a>> {
        let [condition, parts @ ..] = args else {
            return self.usage(Builtin::Assert(failure), "condition, message...");
        };
        let condition = self.scalar_of(Prim::Bool, condition)?;
        let part = |part: &Value<'a>| match part {
            Value::Text(text) => Ok(MessagePart::Text((*text).into())),
            _ => self.atom(part, "text or a scalar", Type::is_scalar).map(MessagePart::Value),
        };
        let mut message = parts.iter().map(part).collect::<Result<Vec<_>>>()?;
        if message.is_empty() && !self.context.core {
            message.push(MessagePart::Text("assertion failed".into()));
        }
        self.perform(Op::Assert { condition, failure, message })
    }

    fn general(&mut self, function: General, args: &[Value<'a>]) -> Result<Value<'a>> {
        let atom = match (function, args) {
            (General::Bitcast, [value, to]) => self.convert(ScalarOp::Bitcast, value, self.named_type(to)?)?,
            (General::Bitcast, _) => return self.usage(function, "value, type"),
            (General::Len, [array]) => self.length(array, 0)?,
            (General::Len, _) => return self.usage(function, "array"),
            (General::Size, [array, axis]) => {
                self.below(u8::MAX.into(), axis).and_then(|axis| self.length(array, axis))?
            }
            (General::Size, _) => return self.usage(function, "array, axis"),
            (General::Tunable, [name, default]) => {
                let op = Op::Tunable { name: self.text(name)?, default: self.i64(default)? };
                self.emit(Type::I64, op).into()
            }
            (General::Threshold, [name, default, size]) => {
                let op = Op::Threshold { name: self.text(name)?, default: self.i64(default)?, size: self.i64(size)? };
                self.emit(Type::BOOL, op).into()
            }
            (General::Threshold, _) => return self.usage(function, "\"name\", default, size"),
            (General::Tunable, _) => return self.usage(function, "\"name\", default"),
        };
        Ok(atom.into())
    }
}
