//! Turns the core IR into the syntax tree of a `core` module, which elaborates to the same program.

mod names;
mod op;

use self::names::Names;
use super::elaborate::builtin::Builtin;
use super::syntax::{
    self, Binding, Expr, ExprKind, ItemKind, Module, Node, Pattern, PatternKind, StatementKind, TypeKind, VERSION,
    number,
};
use crate::ir::{Atom, Block, Function, FunctionKind, Op, Prim, Program, Statement, Type, Var};
use crate::location::Origin;

pub fn quote(program: &Program) -> Module {
    let mut taken = Names::default();
    let is_free = |name: &str| Builtin::named(name).is_none();
    let functions: Vec<String> =
        program.functions.iter().map(|function| taken.add(Some(&function.name), is_free)).collect();
    let opaque_types = program.opaque_types.iter().map(|ty| ItemKind::Opaque(ty.clone()).into());
    let exports = program.entries.iter().map(|entry| {
        ItemKind::Export { function: functions[entry.function.0 as usize].clone(), signature: entry.signature.clone() }
            .into()
    });
    let definitions = program.functions.iter().zip(&functions).map(|(function, name)| {
        let names = vec![String::new(); function.vars.count()];
        let mut quoter = Quoter { functions: &functions, function, taken: Names::default(), names };
        located(ItemKind::Function(Box::new(quoter.function(name))), &function.origin)
    });
    // Functions are numbered in order of first mention, so they come before the exports.
    Module {
        version: VERSION,
        core: true,
        items: definitions.chain(opaque_types).chain(exports).collect(),
        comments: Vec::new(),
    }
}

struct Quoter<'a> {
    functions: &'a [String],
    function: &'a Function,
    taken: Names,
    /// The name of each variable that is bound so far.
    names: Vec<String>,
}

impl Quoter<'_> {
    fn function(&mut self, name: &str) -> syntax::Function {
        let function = self.function;
        let params = function.params.iter().map(|param| {
            let ty = ty(function.vars[param.var].ty);
            syntax::Param {
                name: self.name(param.var),
                ty: if param.consumed { TypeKind::Unique(Box::new(ty)).into() } else { ty },
            }
        });
        syntax::Function {
            name: name.into(),
            label: (name != function.name).then(|| function.name.clone()),
            entry: false,
            procedure: function.kind == FunctionKind::Procedure,
            constant: function.constant,
            unchecked: false,
            generics: Vec::new(),
            params: params.collect(),
            result: (!function.results.is_empty())
                .then(|| packed(function.results.iter().copied().map(ty), TypeKind::Tuple)),
            body: self.block(&function.body),
        }
    }

    fn block(&mut self, block: &Block) -> Expr {
        let statements = block.statements.iter().map(|statement| self.statement(statement)).collect();
        let result = (!block.results.is_empty()).then(|| self.tuple(&block.results));
        ExprKind::Block(Box::new(syntax::Block { unchecked: false, statements, result })).into()
    }

    fn statement(&mut self, statement: &Statement) -> syntax::Statement {
        // Types are shown where the right-hand side does not make them plain.
        let typed = !matches!(statement.op, Op::Scalar(..) | Op::Size { .. } | Op::Query(_));
        let pattern = self.pattern(&statement.results, typed);
        let value = self.op(&statement.op, &statement.results);
        let kind = if statement.results.is_empty() {
            StatementKind::Do(value)
        } else {
            StatementKind::Let(Binding { pattern, value })
        };
        located(kind, &statement.origin)
    }

    fn name(&mut self, var: Var) -> String {
        let name = self.taken.add(self.function.vars[var].name.as_deref(), |_| true);
        self.names[var.0 as usize].clone_from(&name);
        name
    }

    fn pattern(&mut self, vars: &[Var], typed: bool) -> Pattern {
        let patterns = vars.iter().map(|&var| {
            let pattern = PatternKind::Name(self.name(var)).into();
            if !typed {
                return pattern;
            }
            PatternKind::Typed { pattern: Box::new(pattern), ty: Box::new(ty(self.function.vars[var].ty)) }.into()
        });
        packed(patterns, PatternKind::Tuple)
    }

    fn lambda(&mut self, params: &[Var], body: &Block) -> Expr {
        let params = params.iter().map(|&param| self.pattern(&[param], false)).collect();
        ExprKind::Lambda { params, body: Box::new(self.block(body)) }.into()
    }

    fn atom(&self, atom: impl Into<Atom>) -> Expr {
        match atom.into() {
            Atom::Var(var) => ExprKind::Name(self.names[var.0 as usize].clone()),
            Atom::Const(value) if value.ty() == Prim::Bool => ExprKind::Bool(value.bits() == 1),
            Atom::Const(value) => ExprKind::Number(number::spell(value)),
        }
        .into()
    }

    fn atoms(&self, atoms: &[impl Into<Atom> + Copy]) -> Vec<Expr> {
        atoms.iter().map(|&atom| self.atom(atom)).collect()
    }

    fn tuple(&self, atoms: &[Atom]) -> Expr {
        packed(self.atoms(atoms), ExprKind::Tuple)
    }
}

/// One node as itself, and any other number as a tuple.
fn packed<K>(nodes: impl IntoIterator<Item = Node<K>>, tuple: fn(Vec<Node<K>>) -> K) -> Node<K> {
    let mut nodes: Vec<_> = nodes.into_iter().collect();
    if nodes.len() == 1 { nodes.remove(0) } else { tuple(nodes).into() }
}

fn located<K>(kind: K, origin: &Origin) -> Node<K> {
    Node { at: origin.as_deref().map(|location| Box::new(location.into())), ..kind.into() }
}

fn ty(core: Type) -> syntax::Type {
    let inner = |rank| Box::new(ty(Type::array(core.elem(), rank)));
    match core {
        Type::Array { .. } => TypeKind::Array { size: None, of: inner(core.rank() - 1) },
        Type::Memory { space, .. } => TypeKind::Memory { space: space.to_string(), of: inner(0) },
        Type::Scalar(_) | Type::Vector { .. } | Type::Accumulator => TypeKind::Name(core.to_string()),
    }
    .into()
}
