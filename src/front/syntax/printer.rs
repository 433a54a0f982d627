//! Prints a tree as text, one statement to a line.

use std::fmt::Write;

use itertools::Itertools;

use super::*;
use crate::ir::{Field, OpaqueForm, OpaqueType, Port, PortType};

/// Locations start in this column where the line leaves room, out of the code's way.
const PLACE_COLUMN: usize = 80;
/// The precedence of a cast, of a prefix operator, and of what needs no parentheses anywhere.
const CAST: u8 = POWER + 1;
const PREFIX: u8 = POWER + 2;
const TIGHT: u8 = POWER + 3;

pub fn print(module: &Module) -> String {
    let mut printer = Printer { out: String::new(), indent: 0 };
    if module.core {
        printer.put("core;\n\n");
    }
    printer.separated(&module.items, "\n", Printer::item);
    printer.out
}

struct Printer {
    out: String,
    indent: usize,
}

impl Printer {
    fn put(&mut self, text: &str) -> &mut Self {
        self.out.push_str(text);
        self
    }

    fn put_if(&mut self, condition: bool, text: &str) -> &mut Self {
        if condition { self.put(text) } else { self }
    }

    fn optional<T>(&mut self, before: &str, part: Option<&T>, print: fn(&mut Self, &T)) -> &mut Self {
        if let Some(part) = part {
            print(self.put(before), part);
        }
        self
    }

    fn separated<T>(&mut self, parts: &[T], separator: &str, print: fn(&mut Self, &T)) -> &mut Self {
        for (index, part) in parts.iter().enumerate() {
            print(self.put_if(index > 0, separator), part);
        }
        self
    }

    fn tuple<T>(&mut self, parts: &[T], print: fn(&mut Self, &T)) -> &mut Self {
        self.put("(").separated(parts, ", ", print).put_if(parts.len() == 1, ",").put(")")
    }

    fn new_line(&mut self) -> &mut Self {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n("    ", self.indent));
        self
    }

    fn item(&mut self, item: &Item) {
        match &item.kind {
            ItemKind::Import(path) => _ = self.put("import ").put(&quoted(path)).put(";"),
            ItemKind::Function(function) => self.function(function),
            ItemKind::Constant { name, ty, value } => {
                self.put("const ").put(name).optional(": ", ty.as_ref(), Self::ty).put(" = ").expression(value);
                self.put(";");
            }
            ItemKind::Export { function, signature } => {
                let [params, results] =
                    [&signature.params, &signature.results].map(|ports| ports.iter().map(port).join(", "));
                let name = if *function == signature.name {
                    String::new()
                } else {
                    format!(" as {}", quoted(&signature.name))
                };
                self.put(&format!("export {function}{name}({params}) -> ({results});"));
            }
            ItemKind::Opaque(ty) => _ = self.put(&opaque(ty)),
        }
        self.located(item).put("\n");
    }

    fn function(&mut self, function: &Function) {
        self.put_if(function.unchecked, "unchecked ")
            .put_if(function.constant, "const ")
            .put_if(function.entry, "entry ");
        self.put_if(function.procedure, "proc ")
            .put_if(!function.procedure && !function.entry, "fn ")
            .put(&function.name);
        self.optional(" as ", function.label.as_ref(), |printer, label| _ = printer.put(&quoted(label)));
        self.put_if(!function.generics.is_empty(), &format!("<{}>", function.generics.join(", ")));
        self.put("(")
            .separated(&function.params, ", ", |printer, param| printer.put(&param.name).put(": ").ty(&param.ty));
        self.put(")").optional(" -> ", function.result.as_ref(), Self::ty).put(" ").braced(&function.body);
    }

    fn located<K>(&mut self, node: &Node<K>) -> &mut Self {
        if let Some(place) = &node.at {
            let width = self.out.bytes().rev().take(PLACE_COLUMN - 1).take_while(|&byte| byte != b'\n').count();
            self.out.extend(std::iter::repeat_n(' ', PLACE_COLUMN - width));
            self.put("@ ").place(place);
        }
        self
    }

    fn place(&mut self, place: &Place) {
        let column = place.column.unwrap_or(1);
        let end_line = place.end_line.map(|line| format!("{line}:")).unwrap_or_default();
        let end_column = place.end_column.unwrap_or(column);
        _ = write!(self.out, "{}:{}:{column}-{end_line}{end_column}", quoted(&place.file), place.line);
        self.optional(" path ", place.path.as_ref(), |printer, path| _ = printer.put(&quoted(path)));
        self.optional(" from ", place.caller.as_deref(), Self::place);
    }

    fn ty(&mut self, ty: &Type) {
        match &ty.kind {
            TypeKind::Name(name) => _ = self.put(name),
            TypeKind::Array { size, of } => {
                self.put("[").optional("", size.as_deref(), Self::expression).put("]").ty(of)
            }
            TypeKind::Tuple(parts) => _ = self.tuple(parts, Self::ty),
            TypeKind::Function { params, result } => {
                self.put("fn(").separated(params, ", ", Self::ty).put(") -> ").ty(result)
            }
            TypeKind::Memory { space, of } => self.put(space).put(" ").ty(of),
            TypeKind::Unique(inner) => self.put("*").ty(inner),
            TypeKind::Mut(inner) => self.put("mut ").ty(inner),
        }
    }

    fn pattern(&mut self, pattern: &Pattern) {
        match &pattern.kind {
            PatternKind::Name(name) => _ = self.put(name),
            PatternKind::Tuple(parts) => _ = self.tuple(parts, Self::pattern),
            PatternKind::Typed { pattern, ty } => {
                self.pattern(pattern);
                self.put(": ").ty(ty);
            }
        }
    }

    fn binding(&mut self, binding: &Binding) {
        self.pattern(&binding.pattern);
        self.put(" = ").expression(&binding.value);
    }

    fn statement(&mut self, statement: &Statement, is_last: bool) {
        match &statement.kind {
            StatementKind::Let(binding) => self.put("let ").binding(binding),
            StatementKind::Var(binding) => self.put("var ").binding(binding),
            StatementKind::Assign { target, operator, value } => {
                self.expression(target);
                self.put(" ").put(operator.as_deref().unwrap_or_default()).put("= ").expression(value);
            }
            StatementKind::Local { space, name, ty } => self.put(space).put(" ").put(name).put(": ").ty(ty),
            StatementKind::Do(value) => self.expression(value),
        }
        // Without a semicolon, the last statement would be read as the block's result.
        let bare = !is_last && matches!(&statement.kind, StatementKind::Do(value) if value.is_braced());
        self.put_if(!bare, ";").located(statement);
    }

    fn block(&mut self, block: &Block) {
        self.put_if(block.unchecked, "unchecked ");
        if block.statements.is_empty() && !block.result.as_ref().is_some_and(Expr::is_braced) {
            self.put("{")
                .optional(" ", block.result.as_ref(), Self::expression)
                .put_if(block.result.is_some(), " ")
                .put("}");
            return;
        }
        self.put("{").indent += 1;
        for (index, statement) in block.statements.iter().enumerate() {
            self.new_line().statement(statement, block.result.is_none() && index + 1 == block.statements.len());
        }
        if let Some(result) = &block.result {
            self.new_line().expression(result);
        }
        self.indent -= 1;
        self.new_line().put("}");
    }

    /// Prints an expression where the text form wants a block.
    fn braced(&mut self, body: &Expr) {
        let bare = !matches!(body.kind, ExprKind::Block(_));
        self.put_if(bare, "{ ").expression(body);
        self.put_if(bare, " }");
    }

    /// Prints an expression, in parentheses if it binds less tightly than this.
    fn operand(&mut self, expr: &Expr, least: u8) -> &mut Self {
        let level = match &expr.kind {
            ExprKind::Call { function, args } => operator(function, args).map_or(TIGHT, |(_, level)| level),
            ExprKind::Cast { .. } => CAST,
            ExprKind::Number(_) => PREFIX,
            ExprKind::Lambda { .. } => 0,
            _ if expr.is_braced() => 0,
            _ => TIGHT,
        };
        self.put_if(level < least, "(").expression(expr);
        self.put_if(level < least, ")")
    }

    fn expression(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Name(text) | ExprKind::Number(text) => _ = self.put(text),
            ExprKind::Bool(value) => _ = write!(self.out, "{value}"),
            ExprKind::Text(text) => _ = self.put(&quoted(text)),
            ExprKind::Tuple(parts) => _ = self.tuple(parts, Self::expression),
            ExprKind::Array(rows) => _ = self.put("[").separated(rows, ", ", Self::expression).put("]"),
            ExprKind::Call { function, args } => {
                match operator(function, args) {
                    Some((name, PREFIX)) => self.put(name).operand(&args[0], TIGHT),
                    Some((name, level)) => {
                        self.operand(&args[0], level + u8::from(level == POWER || level == COMPARISON));
                        self.put(" ").put(name).put(" ").operand(&args[1], level + u8::from(level != POWER))
                    }
                    None => self.operand(function, TIGHT).put("(").separated(args, ", ", Self::expression).put(")"),
                };
            }
            ExprKind::Lambda { params, body } => {
                self.put("|").separated(params, ", ", Self::pattern).put("| ").expression(body)
            }
            ExprKind::Section { operator, operand, right: true } => {
                _ = self.put("(").put(operator).put(" ").operand(operand, CAST).put(")")
            }
            ExprKind::Section { operator, operand, .. } => {
                _ = self.put("(").operand(operand, CAST).put(" ").put(operator).put(")")
            }
            ExprKind::Cast { value, to } => self.operand(value, CAST).put(" as ").ty(to),
            ExprKind::Field { tuple, index } => _ = self.operand(tuple, TIGHT).put(&format!(".{index}")),
            ExprKind::Index { array, indices } => _ = self.indexed(array, indices).put("]"),
            ExprKind::Update { array, indices, value } => {
                self.indexed(array, indices).put(" := ").expression(value);
                self.put("]");
            }
            ExprKind::Range(range) => {
                self.optional("", range.start.as_ref(), Self::expression).put("..");
                self.optional("", range.end.as_ref(), Self::expression).optional(
                    "+",
                    range.count.as_ref(),
                    Self::expression,
                );
                self.optional(" by ", range.step.as_ref(), Self::expression);
            }
            ExprKind::Block(block) => self.block(block),
            ExprKind::If { condition, then, otherwise } => {
                self.put("if ").expression(condition);
                self.put(" ").braced(then);
                self.optional(" else ", otherwise.as_deref(), |printer, rest| match rest.kind {
                    ExprKind::If { .. } => printer.expression(rest),
                    _ => printer.braced(rest),
                });
            }
            ExprKind::For(each) => {
                self.put("for ").pattern(&each.pattern);
                self.put(" in ").expression(&each.source);
                self.optional(" ", each.hint.as_ref(), |printer, hint| _ = printer.put(hint));
                self.optional(" with ", each.with.as_ref(), Self::binding).put(" ").braced(&each.body);
            }
            ExprKind::While(each) => {
                self.put("while ").expression(&each.condition);
                self.optional(" with ", each.with.as_ref(), Self::binding).put(" ").braced(&each.body);
            }
            ExprKind::Error => _ = self.put("?"),
        }
    }

    fn indexed(&mut self, array: &Expr, indices: &[Expr]) -> &mut Self {
        self.operand(array, TIGHT).put("[").separated(indices, ", ", Self::expression)
    }
}

/// The operator and its precedence, if a call is written with one.
fn operator<'a>(function: &'a Expr, args: &[Expr]) -> Option<(&'a str, u8)> {
    let ExprKind::Name(name) = &function.kind else { return None };
    match args.len() {
        1 if name == "-" || name == "!" => Some((name, PREFIX)),
        2 => Some((name, precedence(name)?)),
        _ => None,
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn labelled(label: &str, what: String) -> String {
    let plain = label.starts_with(|first: char| first.is_ascii_alphabetic())
        && label.chars().all(|each| each.is_ascii_alphanumeric() || each == '_');
    if plain && !is_keyword(label) { format!("{label}: {what}") } else { format!("{}: {what}", quoted(label)) }
}

fn port(port: &Port) -> String {
    let ty = format!("{}{}", if port.unique { "*" } else { "" }, port_type(&port.ty));
    if port.name.is_empty() { ty } else { labelled(&port.name, ty) }
}

fn port_type(ty: &PortType) -> String {
    match ty {
        PortType::Plain(ty) => ty.to_string(),
        PortType::Opaque(name) => quoted(name),
    }
}

fn opaque(ty: &OpaqueType) -> String {
    let list = |fields: &[Field]| fields.iter().map(|field| labelled(&field.name, port_type(&field.ty))).join(", ");
    let form = match &ty.form {
        OpaqueForm::Abstract => String::new(),
        OpaqueForm::Record { fields } => format!(" record({})", list(fields)),
        OpaqueForm::Array { rank, elem, fields } => format!(" array {rank} {}({})", quoted(elem), list(fields)),
        OpaqueForm::Sum { variants } => {
            let mut variants = variants.iter().map(|variant| {
                let mut payload = (variant.payload.iter())
                    .map(|part| format!("{} in ({})", port_type(&part.ty), part.components.iter().join(", ")));
                labelled(&variant.name, format!("({})", payload.join(", ")))
            });
            format!(" sum({})", variants.join(", "))
        }
    };
    format!("opaque {} = ({}){form};", quoted(&ty.name), ty.components.iter().join(", "))
}
