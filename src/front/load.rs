//! Parses a file and all that it imports.

use std::sync::Arc;

use indexmap::IndexSet;

use super::elaborate::Unit;
use super::syntax::{self, File, ItemKind};
use super::{Imports, Language, Source};
use crate::error::{Code, Error};

const FILE_LIMIT: usize = 1000;
const BYTE_LIMIT: usize = 256 << 20;

/// Gives the main file first.
pub fn load(main: &Source, imports: &mut Imports) -> Result<Vec<Unit>, Vec<Error>> {
    let mut names = IndexSet::from([main.name.clone()]);
    let mut units = vec![parse(main)?];
    let mut next = 0;
    while let Some(unit) = units.get(next) {
        let (mut positions, mut parsed) = (IndexSet::new(), Vec::new());
        for item in &unit.module.items {
            let ItemKind::Import(path) = &item.kind else { continue };
            let placed = |error: Error| error.at(&Some(Arc::new(unit.file.locate(item.span))));
            let source = imports(&unit.file.name, path).map_err(|error| vec![placed(error)])?;
            let (position, is_new) = names.insert_full(source.name.clone());
            if names.len() > FILE_LIMIT {
                return Err(vec![placed(Error::new(
                    Code::LimitExceeded,
                    format!("a program can have at most {FILE_LIMIT} files"),
                ))]);
            }
            if is_new {
                parsed.push(parse(&source).map_err(|errors| errors.into_iter().map(placed).collect::<Vec<_>>())?);
            }
            positions.insert(position);
        }
        units[next].imports = positions.into_iter().collect();
        units.extend(parsed);
        next += 1;
    }
    Ok(units)
}

fn parse(source: &Source) -> Result<Unit, Vec<Error>> {
    let Source { language, name, text } = source;
    if text.len() > BYTE_LIMIT {
        return Err(vec![Error::new(Code::LimitExceeded, format!("{name} is larger than {} MiB", BYTE_LIMIT >> 20))]);
    }
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut file = File::new(name, text);
    let module = match language {
        Language::Json => syntax::json::parse(&mut file, text).map_err(|error| vec![error])?,
        Language::Kenaz => match syntax::parse(&file, text) {
            (module, errors) if errors.is_empty() => module,
            (_, errors) => return Err(errors),
        },
        Language::Futhark | Language::FutharkIr => {
            return Err(vec![Error::new(
                Code::Unsupported,
                format!("cannot import {name}: only Kenaz text and JSON IR can be imported"),
            )]);
        }
    };
    Ok(Unit { file, module, imports: Vec::new() })
}
