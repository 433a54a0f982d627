//! Shows an error to a person.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::error::Error;
use crate::location::Location;

/// Renders an error with its source line, JSON path and callers. The text is that of the file that the error's
/// location names. The result has no final newline.
pub fn render(error: &Error, source_text: Option<&str>, colour: bool) -> String {
    let mut group = Group::with_title(Level::ERROR.primary_title(&error.message).id(error.code.to_string()));
    if let Some(location) = &error.location {
        let text = source_text.map(|text| text.strip_prefix('\u{feff}').unwrap_or(text));
        group = match text.and_then(|text| Some((text, byte_range(text, location)?))) {
            Some((text, range)) => group
                .element(Snippet::source(text).path(&*location.file).annotation(AnnotationKind::Primary.span(range))),
            None if location.line == 0 => group.element(Origin::path(&*location.file)),
            None => {
                let origin = Origin::path(&*location.file);
                group.element(origin.line(location.line as usize).char_column(location.column as usize))
            }
        };
        let path = location.path.iter().map(|path| format!("at {path} in the JSON document"));
        let callers = location.frames().skip(1).map(|caller| format!("called from {caller}"));
        group = group.elements(path.chain(callers).map(|note| Level::NOTE.message(note)));
    }
    if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group])
}

/// The bytes that a location covers, if the text has its lines.
fn byte_range(text: &str, location: &Location) -> Option<Range<usize>> {
    let start = offset(text, location.line, location.column.saturating_sub(1))?;
    let end = offset(text, location.end_line, location.end_column).unwrap_or(start);
    Some(start..end.max(start))
}

/// The offset that follows some characters of a line, or the line's end if it is shorter.
fn offset(text: &str, line: u32, characters: u32) -> Option<usize> {
    let mut lines = text.split('\n');
    let start: usize = lines.by_ref().take(line.checked_sub(1)? as usize).map(|line| line.len() + 1).sum();
    let line = lines.next()?.trim_end_matches('\r');
    Some(start + line.char_indices().nth(characters as usize).map_or(line.len(), |(offset, _)| offset))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::error::Code;

    fn error_at(location: Location) -> Error {
        Error::new(Code::TypeError, "wrong").at(&Some(Arc::new(location)))
    }

    fn place(line: u32, column: u32, end_column: u32) -> Location {
        Location { file: "a.kz".into(), line, column, end_line: line, end_column, ..Location::default() }
    }

    #[test]
    fn underlines_characters_in_a_file_as_people_save_it() {
        let text = render(&error_at(place(2, 5, 7)), Some("\u{feff}one\r\néé, two\r\n"), false);
        assert_eq!(text, "error[type_error]: wrong\n --> a.kz:2:5\n  |\n2 | éé, two\n  |     ^^^");
    }

    #[test]
    fn names_the_path_and_callers_when_the_text_lacks_the_line() {
        let caller = Some(Arc::new(place(3, 1, 4)));
        let error = error_at(Location { path: Some("items[0]".into()), caller, ..place(9, 1, 2) });
        let text = render(&error, Some("short"), false);
        for part in ["a.kz:9:1", "at items[0] in the JSON document", "called from a.kz:3:1-4"] {
            assert!(text.contains(part), "{text}");
        }
    }
}
