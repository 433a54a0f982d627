//! The first level of the cache: from a program as it was sent to generated source.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Builder;
use super::futhark::{self, Translation};
use super::input::{Errors, Input, find_entry};
use super::key::Key;
use super::trace::{Phase, Trace};
use crate::compile::{self, Generated, Options};
use crate::error::Result;
use crate::front::futhark::Remarks;
use crate::front::{self, Language};
use crate::ir::Program;

/// A program that has passed the checker.
#[derive(Clone, Debug)]
pub struct Checked {
    pub program: Program,
    pub warnings: Vec<String>,
    pub remarks: Remarks,
    /// About how much text it was read from.
    pub(super) bytes: usize,
    imports: Vec<Import>,
}

/// Imports are known only after parsing, so they are kept with an entry and not in its key.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Import {
    importer: String,
    path: String,
    found: Key,
}

/// Which entry points to generate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Entries {
    /// As [`Options::entry`] says.
    AsGiven,
    /// Likewise, but with no name given, only `main` or the only entry point.
    One,
}

impl Builder {
    /// Reads and checks a program.
    pub async fn check(&self, input: &Arc<Input>, trace: &Trace) -> Result<Arc<Checked>, Errors> {
        let checked = async { self.read(input, self.translate(input, trace).await?, trace).await };
        // A file's imports may have changed since.
        if input.on_disk { checked.await.map(Arc::new) } else { self.checked.get(key_of(input), checked).await }
    }

    pub async fn generate(
        &self,
        input: &Arc<Input>,
        options: Options,
        entries: Entries,
        trace: &Trace,
    ) -> Result<Arc<Generated>, Errors> {
        let key = |input| Key::generated(&self.identity, input, &options, entries);
        let sent = key(key_of(input));
        let generated = async {
            let translation = self.translate(input, trace).await?;
            let key = translation.as_ref().map_or(sent, |translation| key(translation.key));
            if let Some((imports, generated)) = self.workshop.disk.get_json::<(Vec<Import>, Generated)>(key)
                && imports.iter().all(|import| import.is_unchanged(input))
            {
                return Ok(generated);
            }
            let Checked { program, warnings, remarks, imports, .. } = self.read(input, translation, trace).await?;
            let mut options = options.clone();
            if entries == Entries::One || options.entry.is_some() {
                let entry = find_entry(&program, options.entry.as_deref())?;
                options.entry = Some(program.entries[entry].signature.name.clone());
            }
            let generated = self.passes.compute(move || compile::generate_with_remarks(program, &options, &remarks));
            let mut generated = trace.time(Phase::Generate, generated).await??;
            generated.warnings.splice(..0, warnings);
            self.workshop.disk.put_json(key, &(imports, &generated));
            Ok(generated)
        };
        if input.on_disk { generated.await.map(Arc::new) } else { self.generated.get(sent, generated).await }
    }

    /// Gives `None` for a program that is not Futhark source.
    pub(super) async fn translate(&self, input: &Arc<Input>, trace: &Trace) -> Result<Option<Arc<Translation>>> {
        if input.source.language != Language::Futhark {
            return Ok(None);
        }
        let scanned = input.clone();
        let files = self.passes.compute(move || futhark::files(&scanned)).await??;
        let futhark = futhark::Futhark::find()?;
        let key = Key::translation(&futhark.identity, &input.futhark_flags, &files);
        let translation = async {
            if let Some(translation) = self.workshop.disk.get_json(key) {
                return Ok(translation);
            }
            let translation = futhark.translate(&self.workshop, key, &files, &input.futhark_flags);
            let translation = trace.time(Phase::Futhark, translation).await?;
            self.workshop.disk.put_json(key, &translation);
            Ok(translation)
        };
        self.translations.get(key, translation).await.map(Some)
    }

    pub(super) async fn read(
        &self,
        input: &Arc<Input>,
        translation: Option<Arc<Translation>>,
        trace: &Trace,
    ) -> Result<Checked, Errors> {
        let input = input.clone();
        let read = self.passes.compute(move || match translation {
            Some(translation) => read_futhark(&input, &translation.ir, Some(&input.source.text), &translation.warnings),
            None if input.source.language == Language::FutharkIr => read_futhark(&input, &input.source.text, None, &[]),
            None => read_source(&input),
        });
        trace.time(Phase::Read, read).await?
    }
}

fn key_of(input: &Input) -> Key {
    Key::input(&input.source, &input.futhark_flags)
}

fn read_futhark(input: &Input, ir: &str, original: Option<&str>, warnings: &[String]) -> Result<Checked, Errors> {
    let (program, remarks) = front::futhark::read_with_remarks(&input.source.name, ir, original)?;
    crate::check::check(&program).map_err(Errors)?;
    let warnings = warnings.iter().chain(remarks.warnings.iter().unique()).cloned().collect();
    Ok(Checked { program, warnings, remarks, bytes: ir.len(), imports: Vec::new() })
}

fn read_source(input: &Input) -> Result<Checked, Errors> {
    let mut imports = Vec::new();
    let program = front::read(&input.source, &mut |importer, path| {
        let source = input.import(importer, path)?;
        imports.push(Import { importer: importer.into(), path: path.into(), found: Key::input(&source, &[]) });
        Ok(source)
    });
    let (warnings, remarks) = Default::default();
    Ok(Checked { program: program.map_err(Errors)?, warnings, remarks, bytes: input.source.text.len(), imports })
}

impl Import {
    fn is_unchanged(&self, input: &Input) -> bool {
        input.import(&self.importer, &self.path).is_ok_and(|source| Key::input(&source, &[]) == self.found)
    }
}
