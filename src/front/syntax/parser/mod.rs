//! Parses text by recursive descent. After an error it skips to the next statement or item, and goes on.

mod advice;
mod expression;
mod item;

use super::lexer::{Kind, Token, is_keyword, tokenise};
use super::{File, Module, NESTING_LIMIT, Node, Place, Span, VERSION};
use crate::error::{Code, Error};

/// Parsing stops after this many errors.
const ERROR_LIMIT: usize = 20;

/// Gives as much of the tree as could be read, and the errors.
pub fn parse(file: &File, text: &str) -> (Module, Vec<Error>) {
    let (tokens, comments) = tokenise(text);
    let mut parser = Parser { file, tokens, position: 0, depth: 0, errors: Vec::new() };
    let core = parser.eat("core");
    if core {
        _ = parser.expect(";");
    }
    let items = parser.items();
    (Module { version: VERSION, core, items, comments }, parser.errors)
}

/// The error is already in the parser's list.
struct Reported;

type Parsed<T> = Result<T, Reported>;

struct Parser<'a> {
    file: &'a File,
    tokens: Vec<Token<'a>>,
    position: usize,
    depth: usize,
    errors: Vec<Error>,
}

impl<'a> Parser<'a> {
    fn ahead(&self, count: usize) -> Token<'a> {
        self.tokens[(self.position + count).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    fn advance(&mut self) -> Token<'a> {
        let token = self.peek();
        self.position += usize::from(token.kind != Kind::End);
        token
    }

    fn at(&self, text: &str) -> bool {
        self.peek().text == text
    }

    fn at_end(&self) -> bool {
        self.peek().kind == Kind::End
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        self.position += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    /// Parses something if a token introduces it.
    fn after<T>(&mut self, text: &str, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<Option<T>> {
        self.eat(text).then(|| parse(self)).transpose()
    }

    fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        let token = self.peek();
        let found = match token.kind {
            Kind::End => "the end of the file".into(),
            Kind::Invalid if token.text.starts_with('"') => "text with no closing quote".into(),
            Kind::Text => "text".into(),
            _ => format!("`{}`", token.text.escape_debug()),
        };
        self.fail(Code::SyntaxError, token.span, format!("expected {what}, found {found}"))
    }

    fn fail<T>(&mut self, code: Code, span: Span, mut message: String) -> Parsed<T> {
        if let Some(advice) = self.advice().filter(|_| code == Code::SyntaxError) {
            message = format!("{message}; {advice}");
        }
        // Every construct that is open when the text ends would report it again.
        if !self.at_end() || self.errors.is_empty() {
            self.errors.push(Error { code, message, location: Some(Box::new(self.file.locate(span))) });
        }
        if code == Code::LimitExceeded || self.errors.len() >= ERROR_LIMIT {
            self.position = self.tokens.len() - 1;
        }
        Err(Reported)
    }

    /// Goes down one level of the tree, until the `nested` around this call ends.
    fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth <= NESTING_LIMIT {
            return Ok(());
        }
        self.fail(Code::LimitExceeded, self.peek().span, format!("this nests more than {NESTING_LIMIT} levels deep"))
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let depth = self.depth;
        let result = self.descend().and_then(|()| parse(self));
        self.depth = depth;
        result
    }

    fn start(&self) -> u32 {
        self.peek().span.start
    }

    /// A node that reaches from `start` to the last token read.
    fn node<K>(&self, start: u32, kind: K) -> Node<K> {
        let end = self.tokens[self.position.saturating_sub(1)].span.end;
        Node { kind, span: Span { start, end }, at: None }
    }

    /// Parses things between commas, up to and including the closing token.
    fn list<T>(&mut self, close: &str, mut parse: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut list = Vec::new();
        while !self.eat(close) {
            list.push(parse(self)?);
            if !self.eat(",") && !self.at(close) {
                return self.expected(&format!("`,` or `{close}`"));
            }
        }
        Ok(list)
    }

    /// Parses what follows an opening parenthesis: a tuple, or one thing with no comma after it.
    fn tuple<K>(
        &mut self,
        start: u32,
        parse: impl FnMut(&mut Self) -> Parsed<Node<K>>,
        make: fn(Vec<Node<K>>) -> K,
    ) -> Parsed<Node<K>> {
        let mut parts = self.list(")", parse)?;
        let single = parts.len() == 1 && self.tokens[self.position - 2].text != ",";
        let kind = if single { parts.remove(0).kind } else { make(parts) };
        Ok(self.node(start, kind))
    }

    fn name(&mut self) -> Parsed<String> {
        let token = self.peek();
        if token.kind == Kind::Name && !is_keyword(token.text) {
            Ok(self.advance().text.into())
        } else {
            self.expected("a name")
        }
    }

    fn count<T: std::str::FromStr>(&mut self) -> Parsed<T> {
        let Ok(count) = self.peek().text.parse() else { return self.expected("a small whole number") };
        self.advance();
        Ok(count)
    }

    fn text(&mut self) -> Parsed<String> {
        let token = self.peek();
        if token.kind != Kind::Text {
            return self.expected("text in quotes");
        }
        let text = serde_json::from_str(&token.text.replace('\t', "\\t")).or_else(|_| {
            self.fail(Code::SyntaxError, token.span, "this text has an escape that JSON does not".into())
        })?;
        self.advance();
        Ok(text)
    }

    /// Parses the location that may follow an item or statement.
    fn located<K>(&mut self, node: Node<K>) -> Parsed<Node<K>> {
        Ok(Node { at: self.after("@", Self::place)?, ..node })
    }

    fn place(&mut self) -> Parsed<Box<Place>> {
        let file = self.text()?.into();
        self.expect(":")?;
        let line = self.count()?;
        let column = self.after(":", Self::count)?;
        let end = self.after("-", Self::count)?;
        let (end_line, end_column) = self.after(":", Self::count)?.map_or((None, end), |column| (end, Some(column)));
        // The next statement may start with one of these words, but not with text after it.
        let says = |parser: &mut Self, word| parser.ahead(1).kind == Kind::Text && parser.eat(word);
        let path = says(self, "path").then(|| self.text()).transpose()?.map(Into::into);
        let caller = says(self, "from").then(|| self.nested(Self::place)).transpose()?;
        Ok(Box::new(Place { file, line, column, end_line, end_column, path, caller }))
    }

    /// After an error in what began at token `from`, skips to a token that passes the test and is outside the braces
    /// opened since. An item that starts a line always stops it, so that a missing brace costs one item.
    fn recover(&mut self, from: usize, stop: impl Fn(&Self) -> bool) {
        if self.at_end() {
            return;
        }
        let step = |token: &Token| i32::from(token.text == "{") - i32::from(token.text == "}");
        let mut open: i32 = self.tokens[from..self.position].iter().map(step).sum();
        while !(self.at_end() || self.position > from && (self.at_outer_item() || open <= 0 && stop(self))) {
            open += step(&self.advance());
        }
    }

    fn at_item(&self) -> bool {
        match self.peek().text {
            "fn" | "const" | "entry" | "proc" | "export" | "unchecked" => {
                self.ahead(1).kind == Kind::Name && self.ahead(1).text != "as"
            }
            "import" | "opaque" => self.ahead(1).kind == Kind::Text,
            _ => false,
        }
    }

    fn at_outer_item(&self) -> bool {
        self.at_item() && self.file.locate(self.peek().span).column == 1
    }
}
