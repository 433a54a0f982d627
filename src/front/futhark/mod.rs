//! Reads the IR text that `futhark dev -s` prints.

use crate::error::{Code, Error, Result};
use crate::ir::Program;

pub fn read(_name: &str, _ir_text: &str, _original: Option<&str>) -> Result<Program> {
    Err(Error::new(Code::Unsupported, "there is no Futhark reader yet"))
}
