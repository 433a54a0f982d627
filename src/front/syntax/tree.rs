//! The syntax tree. JSON IR is its serde form, so the doc comments here are also the text of the schema.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ir::{OpaqueType, Signature};
use crate::location::Location;

/// The version of the JSON form.
pub const VERSION: u32 = 1;

/// A range of bytes in a file. It is empty for a node that has no position of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node<K> {
    pub kind: K,
    pub span: Span,
    pub at: Option<Box<Place>>,
}

impl<K> From<K> for Node<K> {
    fn from(kind: K) -> Self {
        Self { kind, span: Span::default(), at: None }
    }
}

pub type Item = Node<ItemKind>;
pub type Statement = Node<StatementKind>;
pub type Expr = Node<ExprKind>;
pub type Pattern = Node<PatternKind>;
pub type Type = Node<TypeKind>;

/// A Kenaz program, or a file that one imports.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Kenaz JSON IR")]
pub struct Module {
    /// The version of this format.
    #[schemars(extend("const" = VERSION))]
    pub version: u32,
    /// The module is core IR as it stands: nothing is inserted or folded, and locations are only those stated.
    #[serde(default, skip_serializing_if = "is_default")]
    pub core: bool,
    pub items: Vec<Item>,
    #[serde(skip)]
    pub comments: Vec<Span>,
}

/// A location in the source that a node was made from. Lines and columns count from 1, and the end is inclusive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Place {
    pub file: Arc<str>,
    pub line: u32,
    /// By default, 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
    /// By default, `line`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_line: Option<u32>,
    /// By default, `column`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_column: Option<u32>,
    /// The path of a node in a JSON document. By default, that of the node itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<Arc<str>>,
    /// The call through which this place was reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caller: Option<Box<Place>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "Item")]
pub enum ItemKind {
    /// Makes the functions and constants of another file visible.
    Import(String),
    Function(Box<Function>),
    /// A value that is computed once.
    Constant {
        name: String,
        #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
        ty: Option<Type>,
        value: Expr,
    },
    /// An entry point whose signature is stated apart from its function's.
    Export {
        function: String,
        signature: Signature,
    },
    /// A type that the signature of an export can name.
    Opaque(OpaqueType),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Function {
    pub name: String,
    /// What profiles and callers outside the program call it. By default, `name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Can be called from outside the program.
    #[serde(default, skip_serializing_if = "is_default")]
    pub entry: bool,
    /// Works on memory, where an array function works on whole arrays.
    #[serde(default, skip_serializing_if = "is_default")]
    pub procedure: bool,
    /// Has no parameters, and runs once.
    #[serde(default, skip_serializing_if = "is_default")]
    pub constant: bool,
    /// No asserts are inserted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unchecked: bool,
    /// The names of type parameters.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub generics: Vec<String>,
    #[serde(default)]
    pub params: Vec<Param>,
    /// By default, the empty tuple.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Type>,
    pub body: Expr,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Param {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "Type")]
pub enum TypeKind {
    /// A scalar type such as `f32`, a vector type such as `f32x4`, or a type parameter.
    Name(String),
    /// A size that is a new name binds that name. Any other size is checked.
    Array {
        #[serde(skip_serializing_if = "Option::is_none")]
        size: Option<Box<Expr>>,
        of: Box<Type>,
    },
    Tuple(Vec<Type>),
    Function {
        params: Vec<Type>,
        result: Box<Type>,
    },
    /// A block of scalars in the space `global`, `shared`, `private` or `constant`.
    Memory {
        space: String,
        of: Box<Type>,
    },
    /// A parameter that the call consumes, or an entry's result that aliases no argument.
    Unique(Box<Type>),
    /// A parameter that a procedure writes. The call consumes it, and gives it back after the results.
    Mut(Box<Type>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "Pattern")]
pub enum PatternKind {
    /// `_` binds nothing.
    Name(String),
    Tuple(Vec<Pattern>),
    Typed {
        pattern: Box<Pattern>,
        #[serde(rename = "type")]
        ty: Box<Type>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    pub pattern: Pattern,
    pub value: Expr,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "Statement")]
pub enum StatementKind {
    Let(Binding),
    /// Binds names that can be assigned to.
    Var(Binding),
    /// The target is a name, an indexed name, or a tuple of targets. With an operator, it is also the left operand.
    Assign {
        target: Expr,
        #[serde(skip_serializing_if = "Option::is_none")]
        operator: Option<String>,
        value: Expr,
    },
    /// In a procedure, a new array in the space `global`, `shared` or `private`.
    Local {
        space: String,
        name: String,
        #[serde(rename = "type")]
        ty: Type,
    },
    /// Evaluates an expression and drops its value.
    Do(Expr),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[schemars(rename = "Expression")]
pub enum ExprKind {
    /// A variable, constant, function, scalar type, or an operator such as `+`.
    Name(String),
    /// A number as the text form writes it, such as `-7`, `255u8`, `1.5e3f32`, `f64.inf` or `f32.nan`.
    Number(String),
    Bool(bool),
    /// Text, for the built-in functions that take a message or a name.
    Text(String),
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    Call {
        function: Box<Expr>,
        args: Vec<Expr>,
    },
    Lambda {
        params: Vec<Pattern>,
        body: Box<Expr>,
    },
    /// An operator with one operand given: the left one, unless `right` is set.
    Section {
        operator: String,
        operand: Box<Expr>,
        #[serde(default, skip_serializing_if = "is_default")]
        right: bool,
    },
    Cast {
        value: Box<Expr>,
        to: Box<Type>,
    },
    /// A component of a tuple, counted from 0.
    Field {
        tuple: Box<Expr>,
        index: u32,
    },
    Index {
        array: Box<Expr>,
        indices: Vec<Expr>,
    },
    /// Consumes the array, and gives it back with a part replaced.
    Update {
        array: Box<Expr>,
        indices: Vec<Expr>,
        value: Box<Expr>,
    },
    /// Only as an index, or as what a `for` counts through.
    Range(Box<Range>),
    Block(Box<Block>),
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        #[serde(rename = "else", skip_serializing_if = "Option::is_none")]
        otherwise: Option<Box<Expr>>,
    },
    For(Box<For>),
    While(Box<While>),
    /// Stands for text that did not parse.
    #[serde(skip)]
    Error,
}

/// It has at most one of `end`, which is exclusive, and `count`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Range {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Expr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<Expr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<Expr>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<Expr>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Block {
    /// No asserts are inserted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unchecked: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub statements: Vec<Statement>,
    /// By default, the empty tuple.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct For {
    pub pattern: Pattern,
    /// A range or an array.
    #[serde(rename = "in")]
    pub source: Expr,
    /// `simd`, `unroll` or `short`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// The loop's parameters and their first values. The body gives the next, and the loop gives the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub with: Option<Binding>,
    pub body: Expr,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct While {
    pub condition: Expr,
    /// The loop's parameters and their first values. The body gives the next, and the loop gives the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub with: Option<Binding>,
    pub body: Expr,
}

fn is_default(flag: &bool) -> bool {
    !flag
}

/// How tightly a binary operator binds. All group to the left but `**`, and comparisons, which do not group.
pub fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "||" => 1,
        "&&" => 2,
        "==" | "!=" | "<" | "<=" | ">" | ">=" => COMPARISON,
        "|" => 4,
        "^" => 5,
        "&" => 6,
        "<<" | ">>" => 7,
        "+" | "-" => 8,
        "*" | "/" | "%" => 9,
        "**" => POWER,
        _ => return None,
    })
}

pub const COMPARISON: u8 = 3;
pub const POWER: u8 = 10;

impl Expr {
    /// Visits the target of each assignment in this expression, leaving out lambdas.
    pub fn each_target<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        let children: Vec<&Expr> = match &self.kind {
            ExprKind::Name(_) | ExprKind::Number(_) | ExprKind::Bool(_) | ExprKind::Text(_) => return,
            ExprKind::Lambda { .. } | ExprKind::Error => return,
            ExprKind::Tuple(parts) | ExprKind::Array(parts) => parts.iter().collect(),
            ExprKind::Call { function: first, args: rest } | ExprKind::Index { array: first, indices: rest } => {
                rest.iter().chain([&**first]).collect()
            }
            ExprKind::Section { operand: one, .. }
            | ExprKind::Cast { value: one, .. }
            | ExprKind::Field { tuple: one, .. } => vec![one],
            ExprKind::Update { array, indices, value } => indices.iter().chain([&**array, value]).collect(),
            ExprKind::Range(range) => {
                [&range.start, &range.end, &range.count, &range.step].into_iter().flatten().collect()
            }
            ExprKind::If { condition, then, otherwise } => {
                otherwise.as_deref().into_iter().chain([&**condition, then]).collect()
            }
            ExprKind::For(each) => each.with.iter().map(|with| &with.value).chain([&each.source, &each.body]).collect(),
            ExprKind::While(each) => {
                each.with.iter().map(|with| &with.value).chain([&each.condition, &each.body]).collect()
            }
            ExprKind::Block(block) => {
                let mut children: Vec<_> = block.result.iter().collect();
                for statement in &block.statements {
                    match &statement.kind {
                        StatementKind::Let(binding) | StatementKind::Var(binding) => children.push(&binding.value),
                        StatementKind::Assign { target, value, .. } => {
                            visit(target);
                            children.extend([target, value]);
                        }
                        StatementKind::Local { .. } => {}
                        StatementKind::Do(value) => children.push(value),
                    }
                }
                children
            }
        };
        children.into_iter().for_each(|child| child.each_target(visit));
    }

    /// Whether it ends in a closing brace, and so needs no semicolon as a statement.
    pub fn is_braced(&self) -> bool {
        matches!(self.kind, ExprKind::Block(_) | ExprKind::If { .. } | ExprKind::For(_) | ExprKind::While(_))
    }
}

impl From<&Location> for Place {
    fn from(location: &Location) -> Self {
        Self {
            file: location.file.clone(),
            line: location.line,
            column: Some(location.column),
            end_line: Some(location.end_line).filter(|&line| line != location.line),
            end_column: Some(location.end_column),
            path: location.path.clone(),
            caller: location.caller.as_deref().map(|caller| Box::new(caller.into())),
        }
    }
}

impl From<&Place> for Location {
    fn from(place: &Place) -> Self {
        let column = place.column.unwrap_or(1);
        Self {
            file: place.file.clone(),
            line: place.line,
            column,
            end_line: place.end_line.unwrap_or(place.line),
            end_column: place.end_column.unwrap_or(column),
            path: place.path.clone(),
            caller: place.caller.as_deref().map(|caller| Arc::new(caller.into())),
        }
    }
}
