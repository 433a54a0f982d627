//! A compiler of device code that runs as a command.

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;

use tokio::process::Command;

use super::key::FileIdentity;
use super::{Workshop, failed};
use crate::error::{Code, Error, Result};

pub struct Tool {
    name: &'static str,
    pub path: PathBuf,
    pub(super) identity: FileIdentity,
}

impl Tool {
    /// Takes what `variable` names, or else looks on `PATH` and then in `folders`. `advice` says how to install it.
    pub fn find(
        name: &'static str,
        variable: &str,
        folders: impl IntoIterator<Item = PathBuf>,
        advice: &str,
    ) -> Result<Self> {
        let (path, problem) = match env::var_os(variable) {
            Some(named) => {
                (which::which(&named).ok(), format!("is not at {}, which {variable} names", named.display()))
            }
            None => {
                let places = folders.into_iter().filter(|folder| folder.is_absolute()).map(|folder| folder.join(name));
                let found = [name.into()].into_iter().chain(places).find_map(|place| which::which(place).ok());
                (found, "was not found".into())
            }
        };
        let found = path.and_then(|path| Some(Self { name, identity: FileIdentity::of(&path).ok()?, path }));
        found.ok_or_else(|| {
            let message = format!("{name} {problem}. {advice}, and set {variable} if it is not on PATH.");
            Error::new(Code::ToolchainMissing, message)
        })
    }

    /// Gives its standard output.
    pub async fn run(&self, workshop: &Workshop, arguments: &[impl AsRef<OsStr>], input: &str) -> Result<String> {
        let mut command = Command::new(&self.path);
        // A compiler that is killed leaves its temporary files, so they go where they are swept up.
        command.args(arguments).env("TMPDIR", workshop.scratch()).env("LC_ALL", "C");
        let output = workshop.compilers.run(&mut command, input.as_bytes()).await;
        let output = output.map_err(failed(&format!("run {}", self.name)))?;
        if !output.status.success() {
            let log = String::from_utf8_lossy(&output.stderr);
            return Err(Error::new(
                Code::Internal,
                format!("{} failed ({}):\n{}", self.name, output.status, log.trim()),
            ));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// The line of `--version` that has `mark` in it.
    pub async fn version(&self, workshop: &Workshop, mark: &str) -> Result<String> {
        let text = self.run(workshop, &["--version"], "").await?;
        Ok(text.lines().find(|line| line.contains(mark)).unwrap_or(self.name).to_owned())
    }
}
