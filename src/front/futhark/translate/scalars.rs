//! Scalar operations and built-in functions. Futhark's integers have no sign, but its operations do. Ours are the
//! other way round, so every integer is held as signed, and cast around an unsigned operation.

use std::f64::consts::PI;

use itertools::Itertools;

use super::Translator;
use crate::error::{Code, Result};
use crate::ir::ScalarOp::{self, *};
use crate::ir::{Atom, Prim, Scalar};

impl Translator<'_, '_> {
    pub(super) fn primitive(&mut self, name: &str, operands: &[Atom]) -> Result<Atom> {
        let stem = stem(name);
        if let Some(op) = signed_op(stem) {
            return self.scalar(op, operands);
        }
        if let Some(op) = unsigned_op(stem) {
            return self.unsigned(op, operands);
        }
        let ty = operands.first().map_or(Prim::Bool, |&first| self.type_of(first).elem());
        let one = Scalar::from_integer(ty, 1).into();
        match (stem, operands) {
            ("neg", _) => self.scalar(if ty == Prim::Bool { Not } else { Neg }, operands),
            ("pow", &[_, exponent]) if exponent.integer() >= Some(0) => self.scalar(Pow, operands),
            // A signed exponent has been asserted not to be negative, and an unsigned one may look so.
            ("pow", _) => self.unsigned(Pow, operands),
            ("sdiv_up" | "udiv_up", &[x, y]) => {
                let sum = self.scalar(Add, &[x, y])?;
                let dividend = self.scalar(Sub, &[sum, one])?;
                if stem == "sdiv_up" { self.scalar(Div, &[dividend, y]) } else { self.unsigned(Div, &[dividend, y]) }
            }
            ("mad" | "smad_hi" | "umad_hi", &[x, y, addend]) => {
                let product = match stem {
                    "mad" => self.scalar(Mul, &[x, y])?,
                    "smad_hi" => self.scalar(MulHigh, &[x, y])?,
                    _ => self.unsigned(MulHigh, &[x, y])?,
                };
                self.scalar(Add, &[product, addend])
            }
            ("lerp", &[from, to, fraction]) => {
                let span = self.scalar(Sub, &[to, from])?;
                let step = self.scalar(Mul, &[span, fraction])?;
                self.scalar(Add, &[from, step])
            }
            ("to_bits", _) => self.scalar(Bitcast(ty.signed()), operands),
            ("from_bits", _) => {
                let float = [Prim::F16, Prim::F32].into_iter().find(|float| float.bytes() == ty.bytes());
                self.scalar(Bitcast(float.unwrap_or(Prim::F64)), operands)
            }
            ("rsqrt" | "sinpi" | "cospi" | "tanpi" | "asinpi" | "acospi" | "atanpi" | "atan2pi", _)
                if ty.is_float() =>
            {
                // Rounding to f16 after each step would lose too much.
                let wide = ty.max(Prim::F32);
                let operands: Vec<_> = operands.iter().map(|&operand| self.cast(operand, wide)).try_collect()?;
                let result = self.composite(stem, &operands, wide)?;
                self.cast(result, ty)
            }
            _ => {
                let message = format!("no function or operation `{name}` takes {} operands", operands.len());
                Err(self.place.error(Code::SyntaxError, message))
            }
        }
    }

    fn composite(&mut self, name: &str, operands: &[Atom], ty: Prim) -> Result<Atom> {
        let float = |value| Atom::Const(Scalar::from_float(ty, value));
        let inverse = match name {
            "rsqrt" => {
                let root = self.scalar(Sqrt, operands)?;
                return self.scalar(Div, &[float(1.0), root]);
            }
            "asinpi" => Asin,
            "acospi" => Acos,
            "atanpi" => Atan,
            "atan2pi" => Atan2,
            _ => return self.of_half_turns(name, operands, ty),
        };
        let radians = self.scalar(inverse, operands)?;
        self.scalar(Div, &[radians, float(PI)])
    }

    /// Takes away whole half turns, which is exact, before multiplying by pi, which is not.
    fn of_half_turns(&mut self, name: &str, operands: &[Atom], ty: Prim) -> Result<Atom> {
        let float = |value| Atom::Const(Scalar::from_float(ty, value));
        let whole = self.scalar(Round, operands)?;
        let rest = self.scalar(Sub, &[operands[0], whole])?;
        let sine_of = |this: &mut Self, angle| {
            let radians = this.scalar(Mul, &[angle, float(PI)])?;
            this.scalar(Sin, &[radians])
        };
        let cosine = |this: &mut Self| {
            let distance = this.scalar(Abs, &[rest])?;
            let complement = this.scalar(Sub, &[float(0.5), distance])?;
            sine_of(this, complement)
        };
        let value = if name == "cospi" { cosine(self)? } else { sine_of(self, rest)? };
        if name == "tanpi" {
            let divisor = cosine(self)?;
            return self.scalar(Div, &[value, divisor]);
        }
        let half = self.scalar(Mul, &[whole, float(0.5)])?;
        let floor = self.scalar(Floor, &[half])?;
        let even = self.scalar(Eq, &[half, floor])?;
        let opposite = self.scalar(Sub, &[float(0.0), value])?;
        self.scalar(Select, &[even, value, opposite])
    }

    pub(super) fn convert(&mut self, kind: &str, operand: Atom, to: Prim) -> Result<Atom> {
        let operand = match kind {
            "fptobits" | "bitstofp" => return self.scalar(Bitcast(to), &[operand]),
            "zext" | "uitofp" => self.cast(operand, self.type_of(operand).elem().unsigned())?,
            "fptoui" => self.cast(operand, to.unsigned())?,
            _ => operand,
        };
        self.cast(operand, to)
    }

    fn unsigned(&mut self, op: ScalarOp, operands: &[Atom]) -> Result<Atom> {
        let cast = |&operand: &Atom| self.cast(operand, self.type_of(operand).elem().unsigned());
        let operands: Vec<_> = operands.iter().map(cast).try_collect()?;
        let result = self.scalar(op, &operands)?;
        let ty = self.type_of(result).elem();
        if ty.is_unsigned() { self.cast(result, ty.signed()) } else { Ok(result) }
    }

    pub(super) fn cast(&mut self, operand: Atom, to: Prim) -> Result<Atom> {
        match operand.integer() {
            _ if self.type_of(operand).elem() == to => Ok(operand),
            Some(value) => Ok(Scalar::from_integer(to, value).into()),
            None => self.scalar(Cast(to), &[operand]),
        }
    }

    pub(super) fn scalar(&mut self, op: ScalarOp, operands: &[Atom]) -> Result<Atom> {
        self.builder.scalar(op, operands).map(Atom::Var).ok_or_else(|| {
            self.malformed(format!("this operation cannot take ({})", self.types_of(operands).iter().join(", ")))
        })
    }
}

/// A name without its type or width, which the operands show, and without variants that we need not tell apart: our
/// integers always wrap, and our divisions are all safe.
fn stem(name: &str) -> &str {
    if let Some((stem @ ("eq" | "neg" | "cond"), _)) = name.split_once('_') {
        return stem;
    }
    let name = ["8", "16", "32", "64"].iter().find_map(|width| name.strip_suffix(width)).unwrap_or(name);
    ["_", "_nw", "_safe"].iter().find_map(|variant| name.strip_suffix(variant)).unwrap_or(name)
}

fn signed_op(stem: &str) -> Option<ScalarOp> {
    Some(match stem {
        "fadd" => Add,
        "fsub" => Sub,
        "fmul" => Mul,
        "sdiv" | "fdiv" => Div,
        "smod" | "fmod" => Mod,
        "squot" => Quot,
        "srem" => Rem,
        "fpow" => Pow,
        "smin" | "fmin" => Min,
        "smax" | "fmax" => Max,
        "fabs" => Abs,
        "ssignum" | "fsignum" => Sign,
        "logand" => And,
        "logor" => Or,
        "complement" => Not,
        "ashr" => Shr,
        "smul_hi" => MulHigh,
        "popc" => Popcount,
        "slt" | "llt" => Lt,
        "sle" | "lle" => Le,
        "cond" => Select,
        "isnan" => IsNan,
        "isinf" => IsInf,
        "neg" | "pow" => return None,
        // The others have the names that we have.
        _ => return stem.parse().ok(),
    })
}

fn unsigned_op(stem: &str) -> Option<ScalarOp> {
    Some(match stem {
        "udiv" => Div,
        "umod" => Mod,
        "umin" => Min,
        "umax" => Max,
        "usignum" => Sign,
        "lshr" => Shr,
        "umul_hi" => MulHigh,
        "ult" => Lt,
        "ule" => Le,
        _ => return None,
    })
}
