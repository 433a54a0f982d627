//! The files that a Futhark program imports.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use crate::build::input::{Input, no_imports};
use crate::error::Result;
use crate::location::Location;

/// The name and text of the program's file, then of each file that it may import, directly or not.
pub fn files(input: &Input) -> Result<Vec<(String, String)>> {
    let name = &input.source.name;
    let mut files = vec![(name.clone(), without_mark(&input.source.text))];
    if !input.on_disk {
        return match imports(&files[0].1).into_iter().next() {
            None => Ok(files),
            Some(Import { path, line, column }) => {
                let (file, end_column) = (name.as_str().into(), column + KEYWORD.len() as u32 - 1);
                let place = Location { file, line, column, end_line: line, end_column, ..Location::default() };
                Err(no_imports(&path).at(&Some(place.into())))
            }
        };
    }
    let mut seen = HashSet::from([normalise(name.as_ref())]);
    let mut next = 0;
    while let Some((importer, text)) = files.get(next) {
        let folder = Path::new(importer).with_file_name("");
        for import in imports(text) {
            let path = normalise(&folder.join(import.path + ".fut"));
            // Futhark reports a file that cannot be read.
            if seen.insert(path.clone())
                && let Ok(text) = std::fs::read_to_string(&path)
            {
                files.push((path.to_string_lossy().into_owned(), without_mark(&text)));
            }
        }
        next += 1;
    }
    Ok(files)
}

/// Futhark refuses a byte-order mark.
fn without_mark(text: &str) -> String {
    text.trim_start_matches('\u{feff}').to_owned()
}

/// Resolves `..` by the text alone, as Futhark does. An absolute path never climbs above the root.
pub fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match (component, normal.components().next_back()) {
            (Component::CurDir, _) => {}
            (Component::ParentDir, Some(Component::Normal(_) | Component::RootDir)) => _ = normal.pop(),
            _ => normal.push(component),
        }
    }
    normal
}

const KEYWORD: &str = "import";

struct Import {
    path: String,
    line: u32,
    column: u32,
}

/// Finds every import, without parsing. Where only a parser could tell, text that looks like one counts as one.
fn imports(text: &str) -> Vec<Import> {
    let code = itertools::join(text.split('\n').map(without_comment), "\n");
    let (mut line, mut column, mut counted) = (1, 1, 0);
    let found = code.match_indices(KEYWORD).filter_map(|(start, _)| {
        let rest = code[start + KEYWORD.len()..].trim_start();
        let path = match rest.strip_prefix('"') {
            Some(literal) => {
                literal.find(['"', '\n']).filter(|end| literal[*end..].starts_with('"')).map(|end| &literal[..end])?
            }
            None => rest.starts_with("--").then_some("")?,
        };
        for character in code[counted..start].chars() {
            (line, column) = if character == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
        counted = start;
        Some(Import { path: path.to_owned(), line, column })
    });
    found.collect()
}

/// Cuts off what is certainly a comment: dashes that can be neither in a string nor part of an operator.
fn without_comment(line: &str) -> &str {
    let before_quote = line.split('"').next().unwrap_or_default();
    let mut dashes = before_quote.match_indices("--").map(|(start, _)| &line[..start]);
    dashes.find(|code| !code.ends_with(|last| "+-*/%=!><|&^.".contains(last))).unwrap_or(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_found_wherever_futhark_would_follow_them() {
        let cases: &[(&str, &[&str])] = &[
            ("import \"a\"\r\nmodule b = import\"lib/b\"", &["a", "lib/b"]),
            ("import -- why\n  -- and why\n \"a\"", &["a"]),
            ("def x = a +-- b import \"a\"", &["a"]),
            ("def x = \" -- \" import \"a\"", &["a"]),
            ("def x = '\"' import -- why\n\"a\"", &[""]),
            ("-- import \"a\"\ndef x = 1 -- import \"b\"", &[]),
            ("def important = \"import \"\ndef y = \"b\"", &[]),
        ];
        for (text, expected) in cases {
            assert_eq!(imports(text).iter().map(|import| &import.path).collect::<Vec<_>>(), *expected, "{text}");
        }
    }

    #[test]
    fn parent_folders_are_resolved_by_text() {
        for (path, expected) in [("./a/../b", "b"), ("../../a/b/../c", "../../a/c"), ("/a/../../b", "/b")] {
            assert_eq!(normalise(path.as_ref()), Path::new(expected));
        }
    }
}
