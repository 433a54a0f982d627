//! Spells each scalar operation so that it has its defined result in both C and CUDA.

use super::Extra;
use super::function::Printer;
use super::syntax::literal;
use crate::ir::ScalarOp::*;
use crate::ir::*;

/// An unsigned type in which arithmetic wraps, and that C does not promote to a signed one.
fn wrapping(ty: Prim) -> Prim {
    if ty.bytes() == 8 { Prim::U64 } else { Prim::U32 }
}

fn symbol(op: ScalarOp) -> Option<&'static str> {
    Some(match op {
        Add => "+",
        Sub => "-",
        Mul => "*",
        Div => "/",
        And => "&",
        Or => "|",
        Xor => "^",
        Eq => "==",
        Ne => "!=",
        Lt => "<",
        Le => "<=",
        _ => return None,
    })
}

impl Printer<'_, '_> {
    pub fn scalar(&mut self, result: Var, op: ScalarOp, operands: &[Atom]) {
        let ty = self.vars.type_of(operands[0]).elem();
        let operands = self.operand_parts(operands);
        let Type::Vector { lanes, .. } = self.vars[result].ty else {
            let value = match (op, self.vars[result].ty.elem()) {
                // The compiler would often make a branch of `?:`, and the data decides which way it goes.
                (Select, chosen) if chosen.is_integer() && self.kernel.is_none() => {
                    format!("{2} ^ (({1} ^ {2}) & -(kz_{chosen}){0})", operands[0], operands[1], operands[2])
                }
                _ => self.expression(op, &operands, ty),
            };
            return self.bind(result, value);
        };
        if let Some(value) = self.vector_expression(op, &operands, ty, lanes) {
            return self.bind(result, value);
        }
        self.declare(&[result]);
        let each: Vec<String> = operands.iter().map(|vector| self.lane(vector, "k")).collect();
        let (value, elem) = (self.expression(op, &each, ty), self.vars[result].ty.elem());
        let lane = self.lane(&self.name(result), "k");
        self.line(format!("KZ_UNROLL for (int k = 0; k < {lanes}; k++) {lane} = (kz_{elem})({value});"));
    }

    /// The operations that C compilers have for whole vectors.
    fn vector_expression(&mut self, op: ScalarOp, operands: &[String], ty: Prim, lanes: u8) -> Option<String> {
        let [a, b] = operands else { return None };
        if self.kernel.is_some() || matches!(ty, Prim::Bool | Prim::F16) {
            return None;
        }
        let [own, bits] = [ty, ty.unsigned()].map(|elem| self.c_type(Type::Vector { elem, lanes }));
        match op {
            Add | Sub | Mul | Div if ty.is_float() => Some(format!("{a} {} {b}", symbol(op)?)),
            Add | Sub | Mul | And | Or | Xor => Some(format!("({own})(({bits}){a} {} ({bits}){b})", symbol(op)?)),
            Min | Max => {
                let first = format!("({bits})(({a} {} {b}) | ({b} != {b}))", if op == Min { "<" } else { ">" });
                Some(format!("({own})(({first} & ({bits}){a}) | (~{first} & ({bits}){b}))"))
            }
            _ => None,
        }
    }

    /// `ty` is the type of the first operand. The expression is to be converted to the type of the result.
    pub fn expression(&mut self, op: ScalarOp, operands: &[String], ty: Prim) -> String {
        let (a, b) = (&operands[0], &operands[operands.len() - 1]);
        match (op, ty) {
            (Select, _) => format!("{a} ? {} : {b}", operands[1]),
            (Cast(to), _) => self.cast(a, ty, to),
            (Bitcast(to), _) => self.reinterpret(a, ty, to),
            (_, Prim::F16) => self.half(op, operands),
            (Eq | Ne | Lt | Le | And | Or | Xor, _) => format!("{a} {} {b}", symbol(op).expect("each has one")),
            (Not, Prim::Bool) => format!("!{a}"),
            (_, Prim::F32 | Prim::F64) => self.float(op, operands, ty),
            _ => integer(op, a, b, ty),
        }
    }

    pub fn reinterpret(&self, value: &str, from: Prim, to: Prim) -> String {
        let is_c_float = |ty| matches!(ty, Prim::F32 | Prim::F64);
        let bits = if is_c_float(from) { format!("kz_{from}_bits({value})") } else { value.to_owned() };
        if is_c_float(to) { format!("kz_{to}_from_bits({bits})") } else { format!("(kz_{to}){bits}") }
    }

    fn half(&mut self, op: ScalarOp, operands: &[String]) -> String {
        self.code().extras.insert(Extra::Half);
        let mut wide: Vec<String> = operands.iter().map(|operand| format!("kz_f16_widen({operand})")).collect();
        match op {
            Nextafter => return format!("kz_f16_next({})", operands.join(", ")),
            Ldexp => wide[1] = operands[1].clone(),
            _ => {}
        }
        let value = self.expression(op, &wide, Prim::F32);
        if matches!(op, Eq | Ne | Lt | Le | IsNan | IsInf) { value } else { format!("kz_f16_narrow({value})") }
    }

    fn float(&mut self, op: ScalarOp, operands: &[String], ty: Prim) -> String {
        let (a, b) = (&operands[0], &operands[operands.len() - 1]);
        let name = match op {
            Add | Sub | Mul | Div => return format!("{a} {} {b}", symbol(op).expect("each has one")),
            Neg => return format!("-{a}"),
            Sign => return format!("{a} != {a} ? {a} : (kz_{ty})(({a} > 0) - ({a} < 0))"),
            IsNan => return format!("{a} != {a}"),
            IsInf => {
                return format!(
                    "{} == {}",
                    self.float(Abs, operands, ty),
                    literal(Scalar::from_float(ty, f64::INFINITY))
                );
            }
            // C's own would be calls.
            Min | Max if self.kernel.is_none() => {
                return format!("({a} {} {b}) | ({b} != {b}) ? {a} : {b}", if op == Min { "<" } else { ">" });
            }
            Min | Max | Abs | Mod => format!("f{op}"),
            Round => "rint".to_owned(),
            Gamma => "tgamma".to_owned(),
            _ => op.to_string(),
        };
        let (name, list) = (name + if ty == Prim::F32 && !self.in_opencl() { "f" } else { "" }, operands.join(", "));
        if self.kernel.is_some() {
            return format!("{name}({list})");
        }
        if !self.unit.options.capabilities.vector_math.contains(&name) {
            return format!("__builtin_{name}({list})");
        }
        // Under its own name, the compiler would join a sine and a cosine into a call that it cannot vectorise.
        let (alias, label) =
            if op == Sin { (format!("kz_{name}"), format!(" __asm__(\"{name}\")")) } else { (name, String::new()) };
        let params = vec![format!("kz_{ty}"); operands.len()].join(", ");
        self.code().declarations.insert(format!(
            "__attribute__((simd(\"notinbranch\"), const, nothrow)) kz_{ty} {alias}({params}){label};"
        ));
        format!("{alias}({list})")
    }

    pub fn cast(&mut self, value: &str, from: Prim, to: Prim) -> String {
        if from == Prim::F16 || to == Prim::F16 {
            self.code().extras.insert(Extra::Half);
        }
        match (from, to) {
            _ if from == to => value.to_owned(),
            (Prim::F16, _) => self.cast(&format!("kz_f16_widen({value})"), Prim::F32, to),
            (Prim::F64, Prim::F16) => format!("kz_f16_narrow_f64({value})"),
            (_, Prim::F16) => format!("kz_f16_narrow((kz_f32){value})"),
            (_, Prim::Bool) => format!("{value} != 0"),
            _ if from.is_float() && to.is_integer() => {
                let (signed, top) =
                    (wrapping(to).signed(), if to.is_signed() { wrapping(to).signed() } else { wrapping(to) });
                let float = |value: i128| literal(Scalar::from_integer(from, value));
                let (least, half, past) =
                    (float(signed.range().0), float(signed.range().1 + 1), float(top.range().1 + 1));
                let finite = format!(
                    "({} < {})",
                    self.float(Abs, &[value.to_owned()], from),
                    literal(Scalar::from_float(from, f64::INFINITY))
                );
                // No conversion sees a value that it cannot hold, so all can run as vector lanes.
                let mut whole = format!(
                    "(kz_{signed})({finite} & ({value} < {half}) ? ({value} < {least} ? {least} : {value}) : 0)"
                );
                if to.is_unsigned() {
                    whole =
                        format!("(({value} >= {half}) & ({value} < {past}) ? (kz_{top}){value} : (kz_{top}){whole})");
                }
                format!(
                    "(kz_{to})({finite} & ({value} >= {past}) ? {} : {whole})",
                    literal(Scalar::from_integer(top, top.range().1))
                )
            }
            _ => format!("(kz_{to}){value}"),
        }
    }
}

fn integer(op: ScalarOp, a: &str, b: &str, ty: Prim) -> String {
    let (wide, bits, signed) = (wrapping(ty), ty.bits(), ty.is_signed());
    let (negated, pattern) = (format!("(kz_{ty})(0 - (kz_{wide}){a})"), format!("(kz_u64)(kz_{}){a}", ty.unsigned()));
    let count = format!("({b} & {})", wide.bits() - 1);
    // Dividing the least value by -1 would trap, as dividing by zero does.
    let quotient = if signed {
        format!("({b} == 0 ? 0 : {b} == -1 ? {negated} : {a} / {b})")
    } else {
        format!("({b} == 0 ? 0 : {a} / {b})")
    };
    let remainder =
        if signed { format!("({b} == 0 || {b} == -1 ? 0 : {a} % {b})") } else { format!("({b} == 0 ? 0 : {a} % {b})") };
    let rounds_up = format!("({remainder} != 0 && ({a} ^ {b}) < 0)");
    let product = format!("(kz_{wide}){a} * (kz_{wide}){b}");
    let value = match op {
        Add | Sub | Mul => format!("(kz_{wide}){a} {} (kz_{wide}){b}", symbol(op).expect("each has one")),
        Div if signed => format!("{quotient} - {rounds_up}"),
        Mod if signed => format!("{remainder} + ({rounds_up} ? {b} : 0)"),
        Div | Quot => quotient,
        Mod | Rem => remainder,
        Pow if signed => format!("{b} < 0 ? 0 : kz_power({a}, {b})"),
        Pow => format!("kz_power({a}, {b})"),
        Min => format!("{a} < {b} ? {a} : {b}"),
        Max => format!("{a} > {b} ? {a} : {b}"),
        Neg => negated,
        Abs if signed => format!("{a} < 0 ? {negated} : {a}"),
        Abs => a.to_owned(),
        Sign if signed => format!("({a} > 0) - ({a} < 0)"),
        Sign => format!("{a} != 0"),
        Not => format!("~{a}"),
        Shl => format!("(kz_{wide}){a} << {count}"),
        Shr => format!("{a} >> {count}"),
        MulHigh if bits == 64 => format!("kz_mul_high_{ty}({a}, {b})"),
        MulHigh => format!("(kz_{}64){a} * {b} >> {bits}", if signed { "i" } else { "u" }),
        SaturatingMul => {
            let (high, [least, most]) = (
                integer(MulHigh, a, b, ty),
                <[i128; 2]>::from(ty.range()).map(|end| literal(Scalar::from_integer(ty, end))),
            );
            match signed {
                true => format!(
                    "{high} == (kz_{ty})({product}) >> {} ? (kz_{ty})({product}) : ({a} ^ {b}) < 0 ? {least} : {most}",
                    bits - 1
                ),
                false => format!("{high} ? {most} : {product}"),
            }
        }
        Clz => return format!("{a} ? kz_clz64({pattern}) - {} : {bits}", 64 - bits),
        Ctz => return format!("{a} ? kz_ctz64({pattern}) : {bits}"),
        Popcount => return format!("kz_popcount64({pattern})"),
        _ => unreachable!("{op:?} takes no integers"),
    };
    format!("(kz_{ty})({value})")
}
