//! Clang, which checks OpenCL C and turns it into SPIR, with no device or OpenCL driver.

use super::Workshop;
use super::key::Key;
use super::tool::Tool;
use crate::error::Result;

/// The language and floating point are as the runtime asks of a driver.
const FLAGS: &[&str] = &[
    "--target=spir64",
    "-cl-std=CL1.2",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-Xclang",
    "-finclude-default-header",
    "-w",
    "-S",
    "-emit-llvm",
    "-o-",
    "-xcl",
    "-",
];

pub struct Clang {
    pub tool: Tool,
}

impl Clang {
    pub fn find() -> Result<Self> {
        Ok(Self { tool: Tool::find("clang", "KENAZ_CLANG", [], "Install Clang")? })
    }

    pub async fn version(&self, workshop: &Workshop) -> Result<String> {
        self.tool.version(workshop, "version").await
    }

    pub(super) fn key(&self, source: &str) -> Key {
        Key::spir(&self.tool.identity, FLAGS, source)
    }

    /// Gives LLVM's assembly text.
    pub async fn compile(&self, workshop: &Workshop, source: &str) -> Result<String> {
        self.tool.run(workshop, FLAGS, source).await
    }
}
