//! The checker's rules on scopes, types and placement, with programs that no front end would write.

use kenaz::check::{NESTING_LIMIT, check};
use kenaz::error::Code;
use kenaz::ir::FunctionKind::{Array, Procedure};
use kenaz::ir::*;

use crate::{file, load, on_compiler_stack};

/// The parameters of every test function. Only procedures have the last two.
const N: Var = Var(0);
const LENT: Var = Var(1);
const OWN: Var = Var(2);
const MEMORY: Var = Var(3);
const VECTOR: Var = Var(4);

const INTS: Type = Type::Array { elem: Prim::I64, rank: 1 };
const LANES: Type = Type::Vector { elem: Prim::I64, lanes: 4 };

/// A part of the first message, or `valid`, and the body of a function that runs on the host.
type Case = (&'static str, fn(&mut Builder));

const ARRAY_FUNCTIONS: &[Case] = &[
    ("there is no variable 99", |b| effect(b, Op::Copy(Var(99)))),
    ("there is no function 7", |b| effect(b, Op::Call(FunctionId(7), Vec::new()))),
    ("`n` is bound twice", |b| b.bind(vec![N], Op::Opaque(0.into()))),
    ("is used before it is bound", |b| {
        let var = b.fresh(INTS);
        b.bind(vec![var], Op::Copy(var))
    }),
    ("is used outside the block that binds it", |b| {
        let mut inner = N;
        sweep(b, |_, index| inner = index);
        b.value(Type::I64, Op::Opaque(inner.into()));
    }),
    ("gives 1 values, but the statement binds 0", |b| effect(b, Op::Copy(OWN))),
    ("has type i64, but is given []i64", |b| _ = b.value(Type::I64, Op::Copy(OWN))),
    ("`add` cannot take (`n`: i64, `own`: []i64)", |b| {
        effect(b, Op::Scalar(ScalarOp::Add, vec![N.into(), OWN.into()]))
    }),
    ("expected bool for a condition, but `n` has type i64", |b| branch(b, N.into(), [vec![], vec![]])),
    ("to give (i64), but it gives (bool)", |b| branch(b, true.into(), [vec![N.into()], vec![true.into()]])),
    ("has no axis 1", |b| effect(b, Op::Size { array: OWN, axis: 1 })),
    ("is indexed on 2 axes", |b| effect(b, Op::Index { array: OWN, slice: vec![Axis::At(N.into()); 2] })),
    ("[1] is not an order", |b| effect(b, Op::Transpose { array: OWN, order: vec![1] })),
    ("at least one axis", |b| effect(b, Op::Reshape { array: OWN, shape: Vec::new() })),
    ("at least one row", |b| effect(b, Op::Stack(Vec::new()))),
    ("only for procedures", |b| effect(b, Op::Fence)),
    ("has no parameter 0 to be its condition", |b| {
        let form = LoopForm::While { condition: 0 };
        effect(b, Op::Loop(Box::new(Loop { params: vec![], initial: vec![], form, body: Block::default() })))
    }),
    ("valid", |b| sweep(b, |b, _| scan(b, |_| N.into()))),
    ("a scan must stand directly in a sweep", |b| scan(b, |_| N.into())),
    ("that has no other", |b| sweep(b, |b, _| (0..2).for_each(|_| scan(b, |_| N.into())))),
    ("the operator of its scan cannot use it", |b| sweep(b, |b, index| scan(b, |_| index.into()))),
    ("expected the operator to give (i64), but it gives (bool)", |b| sweep(b, |b, _| scan(b, |_| true.into()))),
    ("valid", |b| accumulate(b, |b, handle| sweep(b, |b, _| _ = contribute(b, handle)))),
    ("expected an accumulator", |b| _ = contribute(b, OWN)),
    ("an operator cannot contribute", |b| accumulate(b, |b, to| sweep(b, |b, _| scan(b, |b| contribute(b, to))))),
    ("cannot be carried", |b| accumulate(b, |b, handle| effect(b, Op::Opaque(handle.into())))),
    ("reaches a barrier, which must stand inside a launch", |b| call(b, "waits")),
    ("valid", |b| sweep(b, |b, _| call(b, "launches"))),
    ("may alias the parameter `lent`", |b| {
        let array = b.value(INTS, Op::Call(id("passes"), vec![LENT.into()]));
        b.value(INTS, Op::Update { array, slice: vec![Axis::At(N.into())], value: N.into() });
    }),
];

const PROCEDURES: &[Case] = &[
    ("only for array functions", |b| effect(b, Op::Copy(OWN))),
    ("cannot call the array function `pure`", |b| call(b, "pure")),
    ("a barrier must stand inside a launch", |b| effect(b, Op::Barrier(Group::Block))),
    ("a barrier must stand inside a launch", |b| call(b, "waits")),
    ("valid", |b| launch(b, |b| call(b, "waits"))),
    ("a launch cannot stand inside a launch", |b| launch(b, |b| launch(b, |_| ()))),
    ("reaches a launch, which cannot stand inside a launch", |b| launch(b, |b| call(b, "launches"))),
    ("a launch cannot stand in a forall over cores", |b| forall(b, Level::Core, |b| launch(b, |_| ()))),
    ("a forall over cores cannot stand inside", |b| launch(b, |b| forall(b, Level::Core, |_| ()))),
    ("threads must stand inside a launch", |b| forall(b, Level::Thread, |_| ())),
    ("a tunable cannot", |b| launch(b, |b| effect(b, Op::Tunable { name: "t".into(), default: N.into() }))),
    ("but not 3", |b| launch(b, |b| effect(b, Op::Query(Query::ThreadIndex(3))))),
    ("valid", |b| launch(b, |b| _ = alloc(b, Space::Shared, N.into()))),
    ("computed outside the launch", |b| {
        launch(b, |b| {
            let count = b.value(Type::I64, Op::Query(Query::WarpWidth));
            alloc(b, Space::Shared, count.into());
        })
    }),
    ("private memory must be a constant, which `n` is not", |b| _ = alloc(b, Space::Private, N.into())),
    ("private memory of the host", |b| {
        let private = alloc(b, Space::Private, 1.into());
        launch(b, |b| store(b, private, N));
    }),
    ("cannot be carried", |b| {
        let private = alloc(b, Space::Private, 1.into());
        branch(b, true.into(), [vec![private.into()], vec![private.into()]]);
    }),
    ("valid", |b| {
        let sum = b.value(LANES, Op::Scalar(ScalarOp::Add, vec![VECTOR.into(), N.into()]));
        store(b, MEMORY, sum);
    }),
    ("expected i64 for the value to store", |b| store(b, MEMORY, OWN)),
    ("a vector that has lane 4", |b| effect(b, Op::Lane { vector: VECTOR, lane: 4 })),
    ("2, 4, 8", |b| _ = b.value(Type::Vector { elem: Prim::I64, lanes: 3 }, Op::Pack(vec![N.into(); 3]))),
    ("it is constant memory", |b| {
        let table = b.value(memory(Space::Constant), Op::Table(vec![Scalar::zero(Prim::I64)]));
        store(b, table, N);
    }),
    ("a parameter that is not marked as consumed", |b| {
        let lent = b.value(memory(Space::Global), Op::MemoryOf(LENT));
        store(b, lent, N);
    }),
    ("the guard's fallback", |b| {
        launch(b, |b| effect(b, Op::Guard { body: Block::default(), fallback: vec![N.into()] }))
    }),
];

#[test]
fn functions_are_judged_as_expected() {
    for (kind, cases) in [(Array, ARRAY_FUNCTIONS), (Procedure, PROCEDURES)] {
        for &(expected, write) in cases {
            let verdict = verdict(&program(kind, write));
            assert!(verdict.contains(expected), "expected {expected}, got {verdict}");
        }
    }
}

#[test]
fn entries_and_opaque_types_must_agree() {
    fn named<'a>(program: &'a mut Program, name: &str) -> &'a mut OpaqueType {
        program.opaque_types.iter_mut().find(|ty| ty.name == name).unwrap()
    }
    fn entry<'a>(program: &'a mut Program, name: &str) -> &'a mut Signature {
        &mut program.entries.iter_mut().find(|entry| entry.signature.name == name).unwrap().signature
    }
    type Damage = fn(&mut Program);
    let cases: [(&str, Damage); 10] = [
        ("more than one entry point named `area`", |p| entry(p, "wrap").name = "area".into()),
        ("more than one opaque type named `point`", |p| named(p, "only").name = "point".into()),
        ("has no function", |p| p.entries[0].function = FunctionId(99)),
        ("expected the function's results to be ()", |p| entry(p, "area").results.clear()),
        ("there is no opaque type `other`", |p| entry(p, "area").params[0].ty = PortType::Opaque("other".into())),
        ("consumes `xs`", |p| entry(p, "bump").params[0].unique = false),
        ("a unique result of `bump` may alias `ys`", |p| entry(p, "bump").results[0].unique = true),
        ("type `point`: expected the components to be (f32, f32)", |p| named(p, "point").components.truncate(1)),
        ("must be in different components", |p| named(p, "shape").components.truncate(2)),
        ("holds itself", |p| {
            let fields = vec![Field { name: "again".into(), ty: PortType::Opaque("point".into()) }];
            named(p, "point").form = OpaqueForm::Record { fields };
        }),
    ];
    let valid = load(&file("samples/0.25.27/opaque_types.fut_soacs")).unwrap();
    for (expected, damage) in cases {
        let mut program = valid.clone();
        damage(&mut program);
        let errors = check(&program).unwrap_err();
        assert!(errors.iter().any(|error| error.message.contains(expected)), "expected {expected}, got {errors:?}");
    }
}

#[test]
fn nesting_is_limited() {
    fn nest(b: &mut Builder, depth: usize) {
        if depth > 0 {
            sweep(b, |b, _| nest(b, depth - 1));
        }
    }
    on_compiler_stack(|| {
        assert_eq!(verdict(&program(Array, |b| nest(b, NESTING_LIMIT))), "valid");
        assert_eq!(check(&program(Array, |b| nest(b, NESTING_LIMIT + 1))).unwrap_err()[0].code, Code::LimitExceeded);
    });
}

fn verdict(program: &Program) -> String {
    check(program).map_or_else(|errors| errors[0].message.clone(), |()| "valid".into())
}

fn id(name: &str) -> FunctionId {
    FunctionId(["pure", "waits", "launches", "passes"].iter().position(|&each| each == name).unwrap() as u32)
}

/// The functions that `id` names, and the one under test.
fn program(kind: FunctionKind, write: fn(&mut Builder)) -> Program {
    let params =
        [("n", Type::I64), ("lent", INTS), ("own", INTS), ("memory", memory(Space::Global)), ("vector", LANES)];
    let mut passes = function("passes", Procedure, &[("array", INTS)], |_| ());
    (passes.results, passes.body.results) = (vec![INTS], vec![Var(0).into()]);
    let mut functions = vec![
        function("pure", Array, &[], |_| ()),
        function("waits", Procedure, &[], |b| effect(b, Op::Barrier(Group::Block))),
        function("launches", Procedure, &[], |b| launch(b, |_| ())),
        passes,
    ];
    // A procedure that launches runs on the host.
    functions.push(function("test", kind, &params[..if kind == Array { 3 } else { 5 }], |b| {
        write(b);
        call(b, "launches");
    }));
    Program { functions, ..Program::default() }
}

fn function(name: &str, kind: FunctionKind, params: &[(&str, Type)], write: impl FnOnce(&mut Builder)) -> Function {
    let mut b = Builder::default();
    let param = |&(name, ty): &(&str, Type)| Param { var: b.vars.add(ty, Some(name.into())), consumed: name == "own" };
    let params = params.iter().map(param).collect();
    write(&mut b);
    let body = b.end(Vec::new());
    Function { name: name.into(), kind, constant: false, params, results: Vec::new(), body, vars: b.vars, origin: None }
}

fn memory(space: Space) -> Type {
    Type::Memory { elem: Prim::I64, space }
}

fn block(b: &mut Builder, write: impl FnOnce(&mut Builder)) -> Block {
    b.begin();
    write(b);
    b.end(Vec::new())
}

fn effect(b: &mut Builder, op: Op) {
    b.bind(Vec::new(), op);
}

fn call(b: &mut Builder, name: &str) {
    effect(b, Op::Call(id(name), Vec::new()));
}

fn branch(b: &mut Builder, condition: Atom, results: [Vec<Atom>; 2]) {
    let [then, otherwise] = results.map(|results| Block { statements: Vec::new(), results });
    effect(b, Op::If { condition, then, otherwise });
}

fn sweep(b: &mut Builder, write: impl FnOnce(&mut Builder, Var)) {
    let index = b.fresh(Type::I64);
    let body = block(b, |b| write(b, index));
    effect(b, Op::Sweep(Box::new(Sweep { width: N.into(), index, body, reductions: vec![], row_shapes: vec![] })));
}

fn scan(b: &mut Builder, operator: impl FnOnce(&mut Builder) -> Atom) {
    let params = vec![b.fresh(Type::I64), b.fresh(Type::I64)];
    b.begin();
    let result = operator(b);
    let operators = vec![Operator { params, body: b.end(vec![result]), neutral: vec![0.into()], commutative: false }];
    b.value(Type::I64, Op::Scan { operators, inputs: vec![N.into()] });
}

fn accumulate(b: &mut Builder, write: impl FnOnce(&mut Builder, Var)) {
    let accumulator = b.fresh(Type::Accumulator);
    let body = block(b, |b| write(b, accumulator));
    b.value(
        INTS,
        Op::Accumulate(Box::new(Accumulate { accumulator, arrays: vec![OWN], rank: 1, operator: None, body })),
    );
}

/// Gives the value contributed.
fn contribute(b: &mut Builder, accumulator: Var) -> Atom {
    effect(b, Op::Contribute { accumulator, index: vec![N.into()], values: vec![N.into()] });
    N.into()
}

fn launch(b: &mut Builder, write: impl FnOnce(&mut Builder)) {
    let body = block(b, write);
    effect(b, Op::Launch { name: "kernel".into(), blocks: [1.into(); 3], threads: [1.into(); 3], body });
}

fn forall(b: &mut Builder, level: Level, write: impl FnOnce(&mut Builder)) {
    let (index, body) = (b.fresh(Type::I64), block(b, write));
    effect(b, Op::Forall { level, index, count: N.into(), body });
}

fn alloc(b: &mut Builder, space: Space, count: Atom) -> Var {
    b.value(memory(space), Op::Alloc { space, elem: Prim::I64, count })
}

fn store(b: &mut Builder, memory: Var, value: Var) {
    effect(b, Op::Store { memory, offset: N.into(), value: value.into(), when: true.into(), access: Access::Plain });
}
