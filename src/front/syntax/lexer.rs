//! Splits text into tokens.

use logos::Logos;

use super::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Logos)]
#[logos(skip r"[ \t\r\n]+")]
pub enum Kind {
    /// Keywords too. Beyond ASCII, these ranges hold the letters of most scripts, and no spaces or quotes.
    #[regex(r"[A-Za-z_\u{c0}-\u{167f}\u{1e00}-\u{1fff}\u{3040}-\u{d7ff}][A-Za-z0-9_\u{c0}-\u{167f}\u{1e00}-\u{1fff}\u{3040}-\u{d7ff}]*")]
    Name,
    #[regex(r"[0-9][0-9_]*(\.[0-9][0-9_]*)?([eE][+-][0-9])?[A-Za-z0-9_]*")]
    #[regex(r"[iuf](8|16|32|64)\.[a-z][a-z0-9_]*")]
    #[token("inf")]
    #[token("nan")]
    Number,
    #[regex(r#""([^"\\\n]|\\[^\n])*""#)]
    Text,
    #[regex(r"[()\[\]{},;@.:!]|\.\.\+?|:=|->|&&|\|\||[=!]=|=|([-+*/%&|^<>]|\*\*|<<|>>)=?")]
    Symbol,
    #[regex(r"//[^\r\n]*", allow_greedy = true)]
    Comment,
    Invalid,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub span: Span,
}

/// The tokens, of which the last is `End`, and the comments.
pub fn tokenise(text: &str) -> (Vec<Token<'_>>, Vec<Span>) {
    let (mut tokens, mut comments) = (Vec::new(), Vec::new());
    for (kind, range) in Kind::lexer(text).spanned() {
        let span = Span { start: range.start as u32, end: range.end as u32 };
        match kind.unwrap_or(Kind::Invalid) {
            Kind::Comment => comments.push(span),
            kind => tokens.push(Token { kind, text: text.get(range).unwrap_or_default(), span }),
        }
    }
    let end = tokens.last().map_or(0, |token| token.span.end);
    tokens.push(Token { kind: Kind::End, text: "", span: Span { start: end, end } });
    (tokens, comments)
}

/// Whether a word cannot be a name. Other words, such as `entry` and `shared`, are special only where no name can be.
pub fn is_keyword(word: &str) -> bool {
    matches!(
        word,
        "as" | "by"
            | "const"
            | "else"
            | "false"
            | "fn"
            | "for"
            | "if"
            | "in"
            | "inf"
            | "let"
            | "mut"
            | "nan"
            | "true"
            | "unchecked"
            | "var"
            | "while"
    )
}
