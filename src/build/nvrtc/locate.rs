//! Finds NVRTC without loading it, so that a cache hit starts no worker.

use std::env;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use crate::build::key::FileIdentity;
use crate::build::pool::Pool;
use crate::error::{Code, Error, Result};

const NAMES: &[&str] = &["libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"];

pub async fn library(pool: &Pool) -> Result<FileIdentity> {
    if let Some(path) = env::var_os("KENAZ_NVRTC").map(PathBuf::from) {
        if path == Path::new("none") {
            return Err(Error::new(Code::ToolchainMissing, "NVRTC is hidden, since KENAZ_NVRTC is `none`."));
        }
        let found = if path.is_dir() { in_folder(&path) } else { FileIdentity::of(&path).ok() };
        return found.ok_or_else(|| missing(&format!("NVRTC is not at {}, which KENAZ_NVRTC names", path.display())));
    }
    let loader_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let toolkits = toolkits().flat_map(|root| [root.join("lib64"), root.join("lib")]);
    // An empty variable must not make the current folder a source of code.
    let mut folders = env::split_paths(&loader_path).chain(toolkits).filter(|folder| folder.is_absolute());
    match folders.find_map(|folder| in_folder(&folder)) {
        Some(library) => Ok(library),
        None => known_to_loader(pool).await.ok_or_else(|| missing("NVRTC was not found")),
    }
}

/// The folders where a CUDA toolkit may be.
pub fn toolkits() -> impl Iterator<Item = PathBuf> {
    let roots = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    roots.chain(["/usr/local/cuda".into()])
}

fn in_folder(folder: &Path) -> Option<FileIdentity> {
    NAMES.iter().find_map(|name| FileIdentity::of(&folder.join(name)).ok())
}

async fn known_to_loader(pool: &Pool) -> Option<FileIdentity> {
    let output = pool.run(Command::new("/sbin/ldconfig").arg("-p"), &[]).await.ok()?;
    let listing = String::from_utf8_lossy(&output.stdout);
    let mut paths = listing.lines().filter_map(|line| line.split_once(" => ")).map(|(_, path)| Path::new(path));
    FileIdentity::of(paths.find(|path| NAMES.iter().any(|name| path.ends_with(name)))?).ok()
}

fn missing(problem: &str) -> Error {
    let advice = "Install the CUDA toolkit, version 12 or later, or only its NVRTC (the conda package cuda-nvrtc), \
                  and set CUDA_HOME or KENAZ_NVRTC if it is not in a usual place";
    Error::new(Code::ToolchainMissing, format!("{problem}. {advice}."))
}
