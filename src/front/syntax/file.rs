//! Turns spans into locations.

use std::sync::Arc;

use super::Span;
use super::json::Outline;
use crate::location::Location;

/// The positions in one file. Each look-up is a binary search, since a generated file may be one long line.
#[derive(Debug)]
pub struct File {
    pub name: Arc<str>,
    pub bytes: usize,
    line_starts: Vec<u32>,
    /// The bytes that do not start a character.
    continuations: Vec<u32>,
    pub(super) outline: Option<Outline>,
}

impl File {
    pub fn new(name: &str, text: &str) -> Self {
        let ends = text.match_indices(['\n', '\r']).filter(|&(offset, _)| !text[offset..].starts_with("\r\n"));
        let breaks = ends.map(|(offset, _)| offset as u32 + 1);
        let wide = if text.is_ascii() { 0..0 } else { 0..text.len() };
        Self {
            name: name.into(),
            bytes: text.len(),
            line_starts: std::iter::once(0).chain(breaks).collect(),
            continuations: wide.filter(|&offset| !text.is_char_boundary(offset)).map(|offset| offset as u32).collect(),
            outline: None,
        }
    }

    pub fn locate(&self, span: Span) -> Location {
        let (line, column) = self.position(span.start);
        let (end_line, end_column) = self.position(span.end.saturating_sub(1).max(span.start));
        let path = self.outline.as_ref().map(|outline| outline.path(span.start).into());
        Location { file: self.name.clone(), line, column, end_line, end_column, path, caller: None }
    }

    /// The line and column of the character that holds a byte.
    fn position(&self, offset: u32) -> (u32, u32) {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let start = self.line_starts[line - 1];
        let before = |end: u32| self.continuations.partition_point(|&byte| byte <= end) as u32;
        (line as u32, offset - start - (before(offset) - before(start)) + 1)
    }

    /// The byte at a line and a column that counts bytes, both from 1.
    pub(super) fn offset(&self, line: usize, column: usize) -> u32 {
        self.line_starts[line.clamp(1, self.line_starts.len()) - 1] + column.saturating_sub(1) as u32
    }
}
