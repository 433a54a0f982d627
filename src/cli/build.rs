//! `kenaz c`, `kenaz multicore`, `kenaz cuda` and `kenaz opencl`.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use super::options::Build;
use super::{Outcome, note, with_service};
use crate::build::Input;
use crate::error::{Code, Error};
use crate::front::Language;
use crate::run::rts;
use crate::service::Life;
use crate::target::Target;

pub fn build(target: Target, options: Build) -> Outcome<ExitCode> {
    let (verbose, start) = (options.verbose, Instant::now());
    let code = write_product(target, options)?;
    if verbose && code == ExitCode::SUCCESS {
        note(&format!("built for the target {target} in {:.0?}", start.elapsed()));
    }
    Ok(code)
}

fn write_product(target: Target, options: Build) -> Outcome<ExitCode> {
    let Build { program, server, library, abi, output, safe, entry_points, architecture, .. } = options;
    let refusal = |message: String| Error::new(Code::BadRequest, message);
    if architecture.is_some() && target != Target::Cuda {
        return Err(refusal("--arch applies only to the target cuda".into()).into());
    }
    let entry_points = entry_points.iter().map(|name| format!("--entry-points={name}"));
    let input =
        Input { futhark_flags: entry_points.chain(safe.then(|| "--safe".into())).collect(), ..program.input()? };
    if !input.futhark_flags.is_empty() && input.source.language != Language::Futhark {
        return Err(refusal("--safe and --entry-point apply only to .fut files".into()).into());
    }
    let output = output.unwrap_or_else(|| program.file.with_extension(""));
    if library {
        return with_service(Life::OneCommand, async |service| {
            let files = program.accept(service.library(&input.into(), target, abi, architecture).await?)?;
            Ok(super::library::write(files, &output, &program.file)?)
        });
    }
    if output.canonicalize().ok() == program.file.canonicalize().ok() {
        return Err(refusal(format!("the output would overwrite {}", program.file.display())).into());
    }
    with_service(Life::OneCommand, async |service| {
        let main = if server { rts::SERVER } else { rts::EXECUTABLE };
        let bytes = program.accept(service.executable(&input.into(), target, main, architecture).await?)?;
        let written = write_executable(&output, &bytes);
        Ok(written.map_err(|error| refusal(format!("cannot write {}: {error}", output.display())))?)
    })
}

fn write_executable(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // An executable that is running cannot be written, but it can be replaced.
    if path.is_file() {
        fs::remove_file(path)?;
    }
    OpenOptions::new().write(true).create(true).truncate(true).mode(0o777).open(path)?.write_all(bytes)
}
