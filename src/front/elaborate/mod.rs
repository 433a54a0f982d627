//! Elaborates syntax trees to the core IR.
//!
//! One pass evaluates the tree, and writes statements as it goes. Tuples, lambdas and generic functions exist only
//! during that pass, as [`Value`]s. An unsuffixed number starts with an open type, which its uses narrow, and which is
//! settled when its function ends. Every array has its sizes at hand as atoms, so most checks of shapes are decided
//! here. In a `core` module, each expression is one statement and nothing else is written.

mod advice;
mod array;
mod assign;
pub mod builtin;
mod call;
mod check;
mod control;
mod expression;
mod function;
mod index;
mod infer;
mod procedure;
mod scalar;
mod scope;
mod skeleton;
mod state;
mod types;
mod value;

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;

use self::function::Constant;
use self::scope::{LocalId, Namespace, ScopeId};
use self::state::State;
use self::value::Value;
use super::syntax::{self, File, Item, ItemKind, Module, NESTING_LIMIT, Node, Place, Span};
use crate::error::{Code, Error, Result};
use crate::ir::{Entry, Function, FunctionId, Program};
use crate::location::{Location, Origin};

/// How deeply expressions can nest, counting those of inlined calls.
const DEPTH_LIMIT: usize = 2 * NESTING_LIMIT + 100;
/// Elaboration can take this many steps, and `STEPS_PER_BYTE` more for each byte of source.
const STEP_LIMIT: usize = 1_000_000;
const STEPS_PER_BYTE: usize = 20;
/// Elaboration stops after this many errors.
const ERROR_LIMIT: usize = 20;

/// A parsed file.
pub struct Unit {
    pub file: File,
    pub module: Module,
    /// The positions of the units that it imports.
    pub imports: Vec<usize>,
}

static PRELUDE: LazyLock<Unit> = LazyLock::new(|| {
    let text = include_str!("prelude.kz");
    let file = File::new("prelude", text);
    let (module, errors) = syntax::parse(&file, text);
    assert_eq!(errors, []);
    Unit { file, module, imports: Vec::new() }
});

/// Which locations the statements of a `core` module get.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CorePlaces {
    Stated,
    /// Where they stand in the module, to report an error in it.
    Own,
}

/// Elaborates the first unit, and what it uses of the others. Each function gives at most one error.
pub fn elaborate(units: &[Unit], core_places: CorePlaces) -> Result<Program, Vec<Error>> {
    let units: Vec<&Unit> = units.iter().chain([&*PRELUDE]).collect();
    let mut errors = Vec::new();
    let namespaces = scope::namespaces(&units, &mut errors);
    errors.truncate(ERROR_LIMIT);
    let mut this = Elaborator {
        namespaces,
        steps_left: STEP_LIMIT + STEPS_PER_BYTE * units.iter().map(|unit| unit.file.bytes).sum::<usize>(),
        context: Context::top(&units, 0),
        units,
        core_places,
        functions: Vec::new(),
        ids: FxHashMap::default(),
        waiting: VecDeque::new(),
        constants: FxHashMap::default(),
        state: State::default(),
        depth: 0,
    };
    let mut program = Program::default();
    for item in &this.units[0].module.items {
        let definition = Definition { unit: 0, item };
        let declared = this.isolated(definition, |this| this.declare(definition, &mut program));
        report(&mut errors, declared)?;
    }
    while let Some((id, definition, function)) = this.waiting.pop_front() {
        let defined = this.isolated(definition, |this| this.define(function));
        this.functions[id.0 as usize] = report(&mut errors, defined)?;
    }
    program.functions = this.functions.into_iter().flatten().collect();
    if errors.is_empty() { Ok(program) } else { Err(errors) }
}

/// Notes an error, and gives up if there are many or it is about a limit.
fn report<T>(errors: &mut Vec<Error>, result: Result<T>) -> Result<Option<T>, Vec<Error>> {
    let error = match result {
        Ok(value) => return Ok(Some(value)),
        Err(error) => error,
    };
    let is_limit = error.code == Code::LimitExceeded;
    // A fault in a constant, or in an inlined function, is met at each use.
    if !errors.contains(&error) {
        errors.push(error);
    }
    if is_limit || errors.len() >= ERROR_LIMIT { Err(std::mem::take(errors)) } else { Ok(None) }
}

struct Elaborator<'a> {
    /// The last is the prelude.
    units: Vec<&'a Unit>,
    namespaces: Vec<Namespace<'a>>,
    core_places: CorePlaces,
    /// `None` for those still waiting.
    functions: Vec<Option<Function>>,
    ids: FxHashMap<*const Item, FunctionId>,
    waiting: VecDeque<(FunctionId, Definition<'a>, &'a syntax::Function)>,
    constants: FxHashMap<*const Item, Constant<'a>>,
    /// The function being written.
    state: State<'a>,
    context: Context<'a>,
    depth: usize,
    steps_left: usize,
}

#[derive(Clone, Copy)]
struct Definition<'a> {
    unit: usize,
    item: &'a Item,
}

/// Where in the source evaluation is. A lambda keeps the context that it was written in.
#[derive(Clone)]
struct Context<'a> {
    unit: usize,
    scope: Option<ScopeId>,
    /// Earlier locals belong to a function around this lambda, and cannot be assigned to.
    first_local: LocalId,
    core: bool,
    checked: bool,
    span: Span,
    stated: Option<&'a Place>,
    caller: Origin,
    /// Everything is placed at the caller.
    pinned: bool,
}

impl Context<'_> {
    fn top(units: &[&Unit], unit: usize) -> Self {
        let core = units[unit].module.core;
        let span = Span::default();
        Self {
            unit,
            scope: None,
            first_local: 0,
            core,
            checked: !core,
            span,
            stated: None,
            caller: None,
            pinned: false,
        }
    }
}

impl<'a> Elaborator<'a> {
    /// Adds what an item of the main file contributes to the program.
    fn declare(&mut self, definition: Definition<'a>, program: &mut Program) -> Result<()> {
        match &definition.item.kind {
            ItemKind::Import(_) => {}
            ItemKind::Constant { .. } => _ = self.constant(definition)?,
            ItemKind::Opaque(ty) => program.opaque_types.push(ty.clone()),
            ItemKind::Function(function) if function::is_template(function) && !function.entry => {}
            ItemKind::Function(function) => {
                let id = self.function_id(definition)?;
                if function.entry {
                    program.entries.push(Entry { signature: self.signature(function)?, function: id });
                }
            }
            ItemKind::Export { function, signature } => {
                let found = self.definition(function)?;
                let found = found.ok_or_else(|| self.error(format!("cannot find a function named `{function}`")))?;
                program.entries.push(Entry { signature: signature.clone(), function: self.function_id(found)? });
            }
        }
        Ok(())
    }

    /// Works on an item with a function of its own, and then goes back to the one being written.
    fn isolated<T>(&mut self, definition: Definition<'a>, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::take(&mut self.state);
        // Parameters need a scope of their own, or the signature of every callee would see them.
        let top = Context::top(&self.units, definition.unit);
        let result = self.within(top, |this| this.scoped(|this| this.at(definition.item, run)));
        self.state = outer;
        result
    }

    fn within<T>(&mut self, context: Context<'a>, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.context, context);
        let result = run(self);
        self.context = outer;
        result
    }

    /// Works on a node, so that statements and errors get its location.
    fn at<K, T>(&mut self, node: &'a Node<K>, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = (self.context.span, self.context.stated);
        if node.span != Span::default() {
            self.context.span = node.span;
        }
        self.context.stated = node.at.as_deref().or(outer.1);
        self.depth += 1;
        let result = self.spend(1).and_then(|()| run(self));
        self.depth -= 1;
        (self.context.span, self.context.stated) = outer;
        result
    }

    fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps_left = self.steps_left.saturating_sub(steps);
        if self.steps_left == 0 {
            return Err(self.limit("the program expands too much through inlined functions, lambdas or tuples"));
        }
        if self.depth > DEPTH_LIMIT {
            return Err(self.limit(format!("this nests more than {DEPTH_LIMIT} levels deep once calls are inlined")));
        }
        Ok(())
    }

    /// Where an error here is reported.
    fn location(&self) -> Origin {
        let Context { unit, span, stated, core, caller, pinned, .. } = &self.context;
        if *pinned {
            return caller.clone();
        }
        let own = Location { caller: caller.clone(), ..self.units[*unit].file.locate(*span) };
        Some(Arc::new(match stated.filter(|_| !core).map(Location::from) {
            Some(stated) => Location { path: stated.path.or(own.path), caller: stated.caller.or(own.caller), ..stated },
            None => own,
        }))
    }

    /// What a statement written here gets.
    fn origin(&mut self) -> Origin {
        let origin = if self.context.core && self.core_places == CorePlaces::Stated {
            self.context.stated.map(|place| Arc::new(place.into()))
        } else {
            self.location()
        };
        // A path is as long as its node is deep, so many deep statements would take quadratic memory.
        let path = origin.as_ref().and_then(|origin| origin.path.as_ref());
        self.steps_left = self.steps_left.saturating_sub(1 + path.map_or(0, |path| path.len() / 64));
        origin
    }

    fn error(&self, message: impl Into<String>) -> Error {
        Error::new(Code::TypeError, message).at(&self.location())
    }

    fn limit(&self, message: impl Into<String>) -> Error {
        Error::new(Code::LimitExceeded, message).at(&self.location())
    }

    fn fail<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(self.error(message))
    }

    fn expected<T>(&self, what: &str, found: &Value) -> Result<T> {
        self.fail(format!("expected {what}, found {}", self.describe(&self.type_of(found))))
    }
}
