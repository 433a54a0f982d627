//! The C compiler.

mod flags;
mod probe;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use super::Workshop;
use super::key::{FileIdentity, Key};
use crate::error::{Code, Error, Result};
pub use flags::SHARED_PREFIX;
pub use probe::Probe;

/// `CC`, or else `cc`.
pub struct Cc {
    pub path: PathBuf,
    /// The words of `CC` after the first.
    words: Vec<String>,
    pub probe: Probe,
    pub key: Key,
}

impl Cc {
    /// Starts the compiler only if the cache does not know it.
    pub async fn find(workshop: &Workshop) -> Result<Self> {
        let variable = std::env::var("CC").unwrap_or_default();
        let mut words = variable.split_whitespace().map(str::to_owned);
        let name = words.next().unwrap_or_else(|| "cc".into());
        let words: Vec<String> = words.collect();
        let unusable = |cause: &dyn std::fmt::Display| {
            let advice = "Install GCC or Clang, or name a compiler in CC";
            Error::new(Code::ToolchainMissing, format!("cannot use the C compiler `{name}`: {cause}. {advice}."))
        };
        let path = which::which(&name).map_err(|error| unusable(&error))?;
        let file = FileIdentity::of(&path).map_err(|error| unusable(&error))?;
        let key = Key::probe(&file, &words, &probe::cpu().map_err(super::failed("read /proc/cpuinfo"))?);

        let probe = match workshop.disk.get_json(key) {
            Some(probe) => probe,
            None => {
                let ask = |flags: Vec<&'static str>| run(workshop, &path, &words, workshop.scratch(), flags, "");
                let macros = ask([flags::NATIVE, &["-dM", "-E", "-xc", "-"]].concat());
                let answers = tokio::try_join!(macros, ask(vec!["-print-file-name=libmvec.so"]));
                let (macros, libmvec) = answers.map_err(|error| unusable(&error))?;
                let probe = Probe::new(macros, &std::fs::read(libmvec.trim()).unwrap_or_default());
                workshop.disk.put_json(key, &probe);
                probe
            }
        };
        Ok(Self { key: Key::compiler(key, &probe.macros), path, words, probe })
    }

    /// For compiling a program unit from standard input.
    pub fn program_flags(&self) -> Vec<&'static str> {
        [flags::PROGRAM, self.if_gcc(flags::PROGRAM_GCC), flags::NATIVE, &["-xc", "-"]].concat()
    }

    /// For making a program unit into a shared object that runners can load.
    pub fn shared_flags(&self) -> Vec<&'static str> {
        [&self.program_flags(), self.if_gcc(flags::SHARED_GCC), flags::SHARED].concat()
    }

    fn if_gcc(&self, flags: &'static [&'static str]) -> &'static [&'static str] {
        if self.probe.is_gcc { flags } else { &[] }
    }

    /// Compiles or links in `folder`.
    pub async fn make(
        &self,
        workshop: &Workshop,
        folder: &Path,
        arguments: &[impl AsRef<OsStr>],
        input: &str,
        output: &Path,
    ) -> Result<()> {
        let arguments = arguments.iter().map(AsRef::as_ref).chain(["-o".as_ref(), output.as_os_str()]);
        run(workshop, &self.path, &self.words, folder, arguments.collect(), input).await.map(drop)
    }
}

async fn run(
    workshop: &Workshop,
    compiler: &Path,
    words: &[String],
    folder: &Path,
    arguments: Vec<impl AsRef<OsStr>>,
    input: &str,
) -> Result<String> {
    let mut command = Command::new(compiler);
    // A compiler that is killed leaves its temporary files, so they go where they are swept up.
    command.args(words).args(arguments).current_dir(folder).env("TMPDIR", workshop.scratch()).env("LC_ALL", "C");
    let output = workshop.compilers.run(&mut command, input.as_bytes()).await;
    let output = output.map_err(super::failed("run the C compiler"))?;
    if !output.status.success() {
        let log = String::from_utf8_lossy(&output.stderr);
        return Err(Error::new(Code::Internal, format!("the C compiler failed ({}):\n{}", output.status, log.trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
