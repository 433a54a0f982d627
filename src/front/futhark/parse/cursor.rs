//! Words, strings and punctuation. There is no token stream, as names may hold operator characters and whole
//! expressions, so that what a character means depends on where it stands.

use std::borrow::Cow;

use crate::error::{Code, Error, Result};
use crate::front::futhark::syntax::Place;

/// Always rests on a character that is neither space nor comment.
pub struct Cursor<'a> {
    text: &'a str,
    offset: usize,
    /// The last offset whose line and column were asked for, so that each character is counted once.
    counted: usize,
    line: u32,
    column: u32,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut cursor = Self { text, offset: 0, counted: 0, line: 1, column: 1 };
        cursor.advance(0);
        cursor
    }

    fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    fn advance(&mut self, bytes: usize) {
        let mut rest = self.rest()[bytes..].trim_ascii_start();
        while rest.starts_with("--") {
            rest = rest.split_once('\n').map_or("", |(_, next)| next.trim_ascii_start());
        }
        self.offset = self.text.len() - rest.len();
    }

    pub fn at_end(&self) -> bool {
        self.offset == self.text.len()
    }

    pub fn at(&self, symbol: &str) -> bool {
        self.rest().starts_with(symbol)
    }

    pub fn eat(&mut self, symbol: &str) -> bool {
        let found = self.at(symbol);
        if found {
            self.advance(symbol.len());
        }
        found
    }

    pub fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    /// The next word, which is empty at punctuation.
    pub fn peek(&self) -> &'a str {
        let rest = self.rest();
        let (mut length, mut boxes) = (0, 0);
        loop {
            length += match rest.as_bytes()[length..] {
                // A size is named after the expression that it stands for, between these marks.
                [b'<', b'{', ..] => {
                    boxes += 1;
                    2
                }
                [b'}', b'>', ..] if boxes > 0 => {
                    boxes -= 1;
                    2
                }
                [byte, ..] if boxes > 0 || in_word(byte) => 1,
                _ => return &rest[..length],
            };
        }
    }

    /// Takes the next word, if it means something to `read`.
    pub fn word_as<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let word = self.peek();
        read(word).inspect(|_| self.advance(word.len()))
    }

    pub fn word(&mut self, what: &str) -> Result<&'a str> {
        self.word_as(|word| Some(word).filter(|word| !word.is_empty())).ok_or_else(|| self.expected(what))
    }

    pub fn keyword(&mut self, keyword: &str) -> bool {
        self.at(keyword) && self.word_as(|word| (word == keyword).then_some(())).is_some()
    }

    pub fn expect_keyword(&mut self, keyword: &str) -> Result<()> {
        if self.keyword(keyword) { Ok(()) } else { Err(self.expected(&format!("`{keyword}`"))) }
    }

    pub fn number(&mut self) -> Result<usize> {
        let digits = self.rest().bytes().take_while(u8::is_ascii_digit).count();
        let number: u32 = self.rest()[..digits].parse().map_err(|_| self.expected("a number"))?;
        self.advance(digits);
        Ok(number as usize)
    }

    pub fn attributes(&mut self) -> Result<Vec<&'a str>> {
        let mut attributes = Vec::new();
        while self.eat("#[") {
            let text = self.rest().split(']').next().unwrap_or_default();
            attributes.push(text);
            self.advance(text.len());
            self.expect("]")?;
        }
        Ok(attributes)
    }

    /// A string with Haskell's escapes.
    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        let (text, rest) = unquote(self.rest()).ok_or_else(|| self.expected("a complete string"))?;
        self.advance(self.rest().len() - rest.len());
        Ok(text)
    }

    /// Where the next word is.
    pub fn place(&mut self) -> Place {
        let mut passed = &self.text[self.counted..self.offset];
        if let Some((before, last)) = passed.rsplit_once('\n') {
            self.line += before.bytes().filter(|&byte| byte == b'\n').count() as u32 + 1;
            self.column = 1;
            passed = last;
        }
        self.column += passed.chars().count() as u32;
        self.counted = self.offset;
        let end_column = self.column + self.peek().chars().skip(1).count() as u32;
        Place { line: self.line, column: self.column, end_column }
    }

    pub fn expected(&mut self, what: &str) -> Error {
        let found: String = self.rest().chars().take(self.peek().chars().count().clamp(1, 40)).collect();
        let found = if found.is_empty() { "the end of the text".into() } else { format!("`{found}`") };
        self.place().error(Code::SyntaxError, format!("expected {what}, found {found}"))
    }
}

fn in_word(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | 0x80..)
        || matches!(byte, b'_' | b'/' | b'\'' | b'+' | b'-' | b'=' | b'!' | b'&' | b'^' | b'.' | b'<' | b'>')
        || matches!(byte, b'*' | b'|' | b'%')
}

/// The string that starts the text, and what follows it.
fn unquote(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let mut rest = text.strip_prefix('"')?;
    let mut string = Cow::Borrowed("");
    loop {
        let (plain, marked) = rest.split_at(rest.find(['"', '\\'])?);
        string += plain;
        if let Some(after) = marked.strip_prefix('"') {
            return Some((string, after));
        }
        rest = unescape(&marked[1..], string.to_mut())?;
    }
}

/// Appends the character whose escape starts the text, and gives what follows it.
fn unescape<'a>(text: &'a str, string: &mut String) -> Option<&'a str> {
    const CONTROLS: &str = "NUL SOH STX ETX EOT ENQ ACK a b t n v f r SO SI DLE DC1 DC2 DC3 DC4 NAK SYN ETB CAN EM \
                            SUB ESC FS GS RS US";
    if let Some(rest) = text.strip_prefix('&') {
        return Some(rest);
    }
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let (length, code) = if digits > 0 {
        (digits, text[..digits].parse().ok()?)
    } else {
        let mut names = CONTROLS.split(' ').zip(0..).chain([("\"", 34), ("'", 39), ("\\", 92), ("DEL", 127)]);
        names.find(|(name, _)| text.starts_with(name)).map(|(name, code)| (name.len(), code))?
    };
    string.push(char::from_u32(code)?);
    Some(&text[length..])
}
