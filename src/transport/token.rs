//! The bearer token that clients must show.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::build::create_private_folder;
use crate::error::{Code, Error, Result};

/// Holds only a digest, so the token cannot be logged, and a comparison shows nothing of its length.
pub struct Token([u8; 32]);

impl Token {
    pub fn new(secret: &str) -> Result<Self> {
        if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::new(
                Code::BadRequest,
                "the token must be printable ASCII, without spaces, and not empty",
            ));
        }
        Ok(Self(Sha256::digest(secret).into()))
    }

    /// Reads the token in a file, which is generated first if there is none.
    pub fn from_file(path: &Path) -> Result<Self> {
        let secret = generate(path).and_then(|()| read_private(path));
        let problem =
            |error| Error::new(Code::BadRequest, format!("cannot use the token in {}: {error}", path.display()));
        Self::new(secret.map_err(problem)?.trim())
    }

    pub fn accepts(&self, shown: &str) -> bool {
        self.0.ct_eq(&Sha256::digest(shown)).into()
    }
}

fn generate(path: &Path) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    let folder = path.with_file_name("");
    create_private_folder(&folder)?;
    let mut secret = [0; 32];
    getrandom::fill(&mut secret).map_err(io::Error::other)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", hex::encode(secret))?;
    // Servers that start together all take the first one's token.
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

fn read_private(path: &Path) -> io::Result<String> {
    let file = fs::File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.mode() & 0o077 != 0 || metadata.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other("other users have access to it; remove it to get a new one"));
    }
    io::read_to_string(file)
}
