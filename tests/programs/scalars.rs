//! Every scalar operation at every type, on all pairs of edge values, and with each edge that tempts an optimiser as a
//! constant operand.

use itertools::{Itertools, iproduct};
use kenaz::front;
use kenaz::ir::{
    Atom, Axis, Builder, Entry, Function, FunctionId, FunctionKind, Op, Param, Port, PortType, Prim, Program, Scalar,
    ScalarOp, Signature, Sweep, Type, ValueType, Var,
};
use kenaz::value::{Value, text};
use strum::IntoEnumIterator;

use crate::judge::Case;

pub fn cases() -> impl Iterator<Item = Case> {
    iproduct!(Prim::iter(), [false, true]).map(|(ty, with_constants)| case(ty, with_constants))
}

fn case(ty: Prim, with_constants: bool) -> Case {
    let edges = edges(ty);
    let pairs = iproduct!(edges.iter().copied(), edges.iter().copied());
    let (a, b): (Vec<_>, Vec<_>) = if with_constants { (edges.clone(), edges.clone()) } else { pairs.unzip() };
    let powers = [0, 1, -1, 20, -30, 127, -149, 1023, -1074, i32::MAX, i32::MIN].into_iter().cycle();
    let inputs = [
        a.clone(),
        b,
        powers.take(a.len()).map(|power| Scalar::from_integer(Prim::I32, power.into())).collect(),
        (0..a.len()).map(|index| Scalar::from_bits(Prim::Bool, index as u64)).collect(),
    ];
    let inputs = inputs.map(|scalars| Value::from_scalars(scalars[0].ty(), vec![a.len() as u64], scalars));
    let (program, ops) = program(inputs.each_ref().map(|input| input.elem), with_constants);

    let inputs = inputs.iter().map(text::write).join(" ");
    let source = format!("// test main: {inputs}\n{}", front::to_text(&program));
    let mut case = Case::new(format!("scalars_{ty}{}", if with_constants { "_constant" } else { "" }), source, false);
    case.labels = ops.iter().map(|op| format!("{op:?}")).collect();
    case.tolerance = Box::new(move |position, expected, found| is_near(ops[position], expected, found));
    case
}

fn edges(ty: Prim) -> Vec<Scalar> {
    if !ty.is_float() {
        let (least, greatest) = ty.range();
        let small = [0, 1, 2, 3, 7, 8, 31, 32, 33, 63, 64, -1, -2, -7];
        let large = [least, least + 1, greatest, greatest / 2 + 1, 2049, (1 << 24) + 1, (1 << 60) + (1 << 36) + 1];
        return small.into_iter().chain(large).map(|value| Scalar::from_integer(ty, value)).unique().collect();
    }
    let signed = [0.0, 0.5, 1.0, 1.5, 3.0, 2147483648.0, 9223372036854775808.0, f64::INFINITY];
    // The last is above a tie of f16 by less than f32 can tell.
    let others = [0.1, 2.5, 300.7, -129.0, 65520.0, 3e9, 4294967296.0, 1e19, 2e19, f64::NAN, 1.0004882812509095];
    let floats = signed.into_iter().flat_map(|value| [value, -value]).chain(others);
    let least_and_greatest =
        [1, Scalar::from_float(ty, f64::INFINITY).bits() - 1].map(|bits| Scalar::from_bits(ty, bits));
    floats.map(|value| Scalar::from_float(ty, value)).chain(least_and_greatest).unique().collect()
}

fn constants(ty: Prim) -> Vec<Scalar> {
    if ty.is_float() {
        [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 3.0, f64::INFINITY, f64::NAN].map(|value| Scalar::from_float(ty, value)).into()
    } else {
        let values = [0, 1, -1, 2, 7, 32, ty.range().0, ty.range().1];
        values.into_iter().map(|value| Scalar::from_integer(ty, value)).unique().collect()
    }
}

/// One sweep over four arrays with a result for each operation, and those operations.
fn program(elems: [Prim; 4], with_constants: bool) -> (Program, Vec<ScalarOp>) {
    let mut builder = Builder::default();
    let params = elems.map(|elem| builder.fresh(Type::array(elem, 1)));
    let width = builder.value(Type::I64, Op::Size { array: params[0], axis: 0 }).into();
    let index = builder.fresh(Type::I64);
    builder.begin();
    let [a, b, power, flag] = params.map(|array| {
        let read = Op::Index { array, slice: vec![Axis::At(index.into())] };
        Atom::Var(builder.value(Type::Scalar(builder.vars[array].ty.elem()), read))
    });
    let (mut ops, mut rows, mut row_shapes) = (Vec::new(), Vec::<Var>::new(), Vec::new());
    for op in ScalarOp::iter().chain(Prim::iter().flat_map(|to| [ScalarOp::Cast(to), ScalarOp::Bitcast(to)])) {
        let (row, row_shape) = if with_constants {
            let constants = constants(elems[0]).into_iter().map(Atom::Const);
            let operands = constants.flat_map(|constant| [[a, constant], [constant, a]]).chain([[a, a]]);
            let cells = operands.map(|operands| builder.scalar(op, &operands).map(Atom::Var));
            let Some(cells) = cells.collect::<Option<Vec<_>>>() else { continue };
            let (ty, count) = (Type::array(builder.vars.type_of(cells[0]).elem(), 1), cells.len() as i64);
            (builder.value(ty, Op::Stack(cells)), vec![count.into()])
        } else {
            let forms = [&[a][..], &[a, b], &[a, power], &[flag, a, b], &[a, b, a]];
            let Some(row) = forms.into_iter().find_map(|operands| builder.scalar(op, operands)) else { continue };
            (row, Vec::new())
        };
        ops.push(op);
        rows.push(row);
        row_shapes.push(row_shape);
    }
    let results = rows.iter().map(|&row| builder.vars[row].ty).map(|ty| Type::array(ty.elem(), ty.rank() + 1));
    let results = results.collect_vec();
    let body = builder.end(rows.into_iter().map(Atom::Var).collect());
    let arrays =
        builder.push(&results, Op::Sweep(Box::new(Sweep { width, index, body, reductions: vec![], row_shapes })));

    let port = |name: &str, ty: Type| Port {
        name: name.into(),
        ty: PortType::Plain(ValueType { elem: ty.elem(), rank: ty.rank() as u8 }),
        unique: false,
    };
    let signature = Signature {
        name: "main".into(),
        params: ["a", "b", "power", "flag"]
            .iter()
            .zip(elems)
            .map(|(name, elem)| port(name, Type::array(elem, 1)))
            .collect(),
        results: results.iter().map(|&ty| port("", ty)).collect(),
    };
    let function = Function {
        name: "main".into(),
        kind: FunctionKind::Array,
        constant: false,
        params: params.map(|var| Param { var, consumed: false }).into(),
        results,
        body: builder.end(arrays.into_iter().map(Atom::Var).collect()),
        vars: builder.vars,
        origin: None,
    };
    let entries = vec![Entry { signature, function: FunctionId(0) }];
    (Program { functions: vec![function], entries, opaque_types: Vec::new() }, ops)
}

/// The freedoms that `docs/scalars.md` gives.
fn is_near(op: ScalarOp, expected: Scalar, found: Scalar) -> bool {
    use ScalarOp::*;
    let (ty, bits) = (expected.ty(), expected.bits());
    let ulps = match op {
        Min | Max => return ty.is_float() && expected.to_float() == found.to_float(),
        Gamma | Lgamma | Erfc => 16,
        Pow | Cbrt | Exp | Log | Log2 | Log10 | Log1p | Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh
        | Asinh | Acosh | Atanh | Erf | Atan2 | Hypot => 4,
        _ => 0,
    };
    ty.is_float() && !found.to_float().is_nan() && bits.abs_diff(found.bits()) <= ulps
}
