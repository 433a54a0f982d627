//! `--library`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::build::LibraryFiles;
use crate::error::{Code, Error, Result};

/// Writes `STEM.c`, `STEM.h` and `STEM.json`, unless one of them is the program.
pub fn write(files: LibraryFiles, stem: &Path, program: &Path) -> Result<()> {
    let refusal = |message: String| Error::new(Code::BadRequest, message);
    let files: [(PathBuf, String); 3] = [("c", files.source), ("h", files.header), ("json", files.manifest)]
        .map(|(extension, text)| (stem.with_added_extension(extension), text));
    if files
        .iter()
        .any(|(path, _)| path.canonicalize().is_ok_and(|path| program.canonicalize().is_ok_and(|own| own == path)))
    {
        return Err(refusal(format!(
            "the manifest would overwrite {}; choose another name with -o",
            program.display()
        )));
    }
    for (path, text) in files {
        fs::write(&path, text).map_err(|error| refusal(format!("cannot write {}: {error}", path.display())))?;
    }
    Ok(())
}
