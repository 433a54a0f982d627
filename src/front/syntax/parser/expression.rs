//! Expressions and statements.

use super::{Kind, Parsed, Parser};
use crate::error::Code;
use crate::front::syntax::*;

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.binary(0)
    }

    /// Parses operators that bind at least this tightly.
    fn binary(&mut self, least: u8) -> Parsed<Expr> {
        self.nested(|parser| {
            let start = parser.start();
            let mut left = parser.unary()?;
            while parser.eat("as") {
                parser.descend()?;
                let to = Box::new(parser.ty()?);
                left = parser.node(start, ExprKind::Cast { value: Box::new(left), to });
            }
            let mut previous = 0;
            // An operator before a closing parenthesis ends a section.
            while let Some(level) =
                precedence(parser.peek().text).filter(|&level| level >= least && parser.ahead(1).text != ")")
            {
                if level == COMPARISON && previous == COMPARISON {
                    let message = "comparisons cannot be chained: join them with `&&`".into();
                    return parser.fail(Code::SyntaxError, parser.peek().span, message);
                }
                parser.descend()?;
                let function = Box::new(parser.operator());
                let right = parser.binary(level + u8::from(level != POWER))?;
                left = parser.node(start, ExprKind::Call { function, args: vec![left, right] });
                previous = level;
            }
            Ok(left)
        })
    }

    fn operator(&mut self) -> Expr {
        let token = self.advance();
        self.node(token.span.start, ExprKind::Name(token.text.into()))
    }

    fn unary(&mut self) -> Parsed<Expr> {
        let start = self.start();
        let (token, next) = (self.peek(), self.ahead(1));
        if matches!(next.text, "," | ")") && (token.text == "!" || precedence(token.text).is_some()) {
            return Ok(self.operator());
        }
        let kind = match token.text {
            "-" if next.kind == Kind::Number => {
                self.position += 2;
                ExprKind::Number(format!("-{}", next.text))
            }
            "-" | "!" => ExprKind::Call { function: Box::new(self.operator()), args: vec![self.nested(Self::unary)?] },
            _ => return self.postfix(),
        };
        Ok(self.node(start, kind))
    }

    fn postfix(&mut self) -> Parsed<Expr> {
        let start = self.start();
        let mut value = self.primary()?;
        while matches!(self.peek().text, "(" | "[" | ".") {
            self.descend()?;
            let mut inner = Box::new(value);
            let kind = match self.advance().text {
                "(" => ExprKind::Call { function: inner, args: self.list(")", Self::expression)? },
                "[" => self.indices(inner)?,
                _ => {
                    // In `pair.0.1`, the two numbers are one token.
                    let fields: Result<Vec<u32>, _> = self.peek().text.split('.').map(str::parse).collect();
                    let Ok([outer @ .., index]) = fields.as_deref() else {
                        return self.expected("the number of a component");
                    };
                    self.advance();
                    for &index in outer {
                        inner = Box::new(self.node(start, ExprKind::Field { tuple: inner, index }));
                    }
                    ExprKind::Field { tuple: inner, index: *index }
                }
            };
            value = self.node(start, kind);
        }
        Ok(value)
    }

    fn indices(&mut self, array: Box<Expr>) -> Parsed<ExprKind> {
        let mut indices = Vec::new();
        while !self.at("]") && !self.at(":=") {
            indices.push(self.range()?);
            if !self.eat(",") {
                break;
            }
        }
        let value = self.after(":=", Self::expression)?;
        if self.at(":") {
            return self.expected("`]`, or `..` for a range");
        }
        self.expect("]")?;
        Ok(match value {
            Some(value) => ExprKind::Update { array, indices, value: Box::new(value) },
            None => ExprKind::Index { array, indices },
        })
    }

    /// Parses a range or an expression.
    fn range(&mut self) -> Parsed<Expr> {
        let start = self.start();
        let at_dots = |parser: &Self| parser.at("..") || parser.at("..+");
        let mut range = Range::default();
        if !at_dots(self) {
            let first = self.expression()?;
            if !at_dots(self) {
                return Ok(first);
            }
            range.start = Some(first);
        }
        if self.advance().text == "..+" {
            range.count = Some(self.expression()?);
        } else if !matches!(self.peek().text, "," | "]" | ":=" | "by" | "{") {
            range.end = Some(self.expression()?);
        }
        range.step = self.after("by", Self::expression)?;
        Ok(self.node(start, ExprKind::Range(Box::new(range))))
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let (start, token) = (self.start(), self.peek());
        let kind = match (token.kind, token.text) {
            (Kind::Number, _) => ExprKind::Number(self.advance().text.into()),
            (Kind::Text, _) => ExprKind::Text(self.text()?),
            (_, "true" | "false") => ExprKind::Bool(self.advance().text == "true"),
            (_, "(") => return self.parentheses(),
            (_, "[") => {
                self.advance();
                ExprKind::Array(self.list("]", Self::expression)?)
            }
            (_, "|" | "||") => {
                let params = if self.advance().text == "|" { self.list("|", Self::pattern)? } else { Vec::new() };
                ExprKind::Lambda { params, body: Box::new(self.expression()?) }
            }
            (_, "{" | "unchecked" | "if" | "for" | "while") => return self.braced(),
            (Kind::Name, name) if !is_keyword(name) => ExprKind::Name(self.name()?),
            _ => return self.expected("an expression"),
        };
        Ok(self.node(start, kind))
    }

    /// Parses a group, a tuple or a section.
    fn parentheses(&mut self) -> Parsed<Expr> {
        let start = self.advance().span.start;
        let at_operator = |parser: &Self| precedence(parser.peek().text).is_some();
        // `(-x)` is a negation, and `(|x| x)` is a lambda.
        let right = at_operator(self)
            && !matches!(self.peek().text, "-" | "|" | "||")
            && !matches!(self.ahead(1).text, ")" | ",");
        let section = |operator: &str, operand| ExprKind::Section {
            operator: operator.into(),
            operand: Box::new(operand),
            right,
        };
        if right {
            let kind = section(self.advance().text, self.expression()?);
            self.expect(")")?;
            return Ok(self.node(start, kind));
        }
        let first = self.position;
        let part = |parser: &mut Self| {
            let is_first = parser.position == first;
            let value = parser.expression()?;
            Ok(if is_first && at_operator(parser) { section(parser.advance().text, value).into() } else { value })
        };
        self.tuple(start, part, ExprKind::Tuple)
    }

    fn braced(&mut self) -> Parsed<Expr> {
        let start = self.start();
        let kind = if self.eat("if") {
            let (condition, then) = (Box::new(self.expression()?), Box::new(self.block()?));
            let rest = |parser: &mut Self| if parser.at("if") { parser.nested(Self::braced) } else { parser.block() };
            ExprKind::If { condition, then, otherwise: self.after("else", rest)?.map(Box::new) }
        } else if self.eat("for") {
            let pattern = self.pattern()?;
            self.expect("in")?;
            let source = self.range()?;
            let hint = (self.peek().kind == Kind::Name && !self.at("with")).then(|| self.name()).transpose()?;
            let with = self.after("with", Self::binding)?;
            ExprKind::For(Box::new(For { pattern, source, hint, with, body: self.block()? }))
        } else if self.eat("while") {
            let (condition, with) = (self.expression()?, self.after("with", Self::binding)?);
            ExprKind::While(Box::new(While { condition, with, body: self.block()? }))
        } else {
            return self.block();
        };
        Ok(self.node(start, kind))
    }

    fn binding(&mut self) -> Parsed<Binding> {
        let pattern = self.pattern()?;
        self.expect("=")?;
        Ok(Binding { pattern, value: self.expression()? })
    }

    pub(super) fn block(&mut self) -> Parsed<Expr> {
        let start = self.start();
        let mut block = Block { unchecked: self.eat("unchecked"), ..Block::default() };
        self.expect("{")?;
        while !self.eat("}") {
            if self.at_end() || self.at_outer_item() {
                _ = self.expected::<()>("`}`");
                break;
            }
            let from = self.position;
            if self.nested(|parser| parser.statement(&mut block)).is_err() {
                self.recover(from, |parser| {
                    matches!(parser.peek().text, "}" | "let" | "var") || parser.tokens[parser.position - 1].text == ";"
                });
                let skipped = self.node(self.tokens[from].span.start, ExprKind::Error);
                block.statements.push(self.node(skipped.span.start, StatementKind::Do(skipped)));
            }
        }
        Ok(self.node(start, ExprKind::Block(Box::new(block))))
    }

    /// Adds a statement to a block, or its result.
    fn statement(&mut self, block: &mut Block) -> Parsed<()> {
        let start = self.start();
        let mut needs_semicolon = true;
        let kind = match self.peek().text {
            "let" | "var" => {
                let make = if self.advance().text == "let" { StatementKind::Let } else { StatementKind::Var };
                make(self.binding()?)
            }
            "global" | "shared" | "private" if self.ahead(2).text == ":" => {
                let (space, name) = (self.name()?, self.name()?);
                self.expect(":")?;
                StatementKind::Local { space, name, ty: self.ty()? }
            }
            first => {
                needs_semicolon = !matches!(first, "{" | "unchecked" | "if" | "for" | "while");
                let value = if needs_semicolon { self.expression()? } else { self.braced()? };
                if self.at("}") {
                    block.result = Some(value);
                    return Ok(());
                }
                match self.peek().text.strip_suffix('=').filter(|_| needs_semicolon && !self.at(":=")) {
                    Some(operator) => {
                        self.advance();
                        let operator = (!operator.is_empty()).then(|| operator.into());
                        StatementKind::Assign { target: value, operator, value: self.expression()? }
                    }
                    None => StatementKind::Do(value),
                }
            }
        };
        let statement = self.node(start, kind);
        let closes = self.at("}") && matches!(statement.kind, StatementKind::Assign { .. });
        if !self.eat(";") && needs_semicolon && !closes {
            let end = statement.span.end;
            return self.fail(Code::SyntaxError, Span { start: end - 1, end }, "expected `;` after this".into());
        }
        block.statements.push(self.located(statement)?);
        Ok(())
    }
}
