//! What a C compiler can do on this CPU.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::target::Capabilities;

const UNARY: &[&str] = &[
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt", "cos", "cosh", "erf", "erfc", "exp", "exp2", "expm1",
    "log", "log10", "log1p", "log2", "sin", "sinh", "tan", "tanh",
];
const BINARY: &[&str] = &["atan2", "hypot", "pow"];

/// The letter and register width of each vector calling convention.
#[cfg(target_arch = "x86_64")]
const VECTOR_ABIS: &[(char, u32)] = &[('b', 16), ('c', 32), ('d', 32), ('e', 64)];
#[cfg(not(target_arch = "x86_64"))]
const VECTOR_ABIS: &[(char, u32)] = &[('n', 16)];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub version: String,
    pub is_gcc: bool,
    pub capabilities: Capabilities,
    pub macros: String,
}

impl Probe {
    /// From the compiler's predefined macros, and the bytes of the libmvec that it links, which may be none.
    pub fn new(macros: String, libmvec: &[u8]) -> Self {
        let value = |name: &str| macros.lines().find_map(|line| line.strip_prefix(&format!("#define {name} ")));
        let is_gcc = value("__clang__").is_none();
        let version = value("__VERSION__").unwrap_or_default().trim_matches('"');
        let version = if is_gcc { format!("GCC {version}") } else { version.to_owned() };
        let widths = [("__AVX512F__", 64), ("__AVX2__", 32)];
        let vector_bytes = widths.into_iter().find(|(name, _)| value(name).is_some()).map_or(16, |(_, bytes)| bytes);
        // Clang ignores the attribute that declares a function's vector forms.
        let vector_math = if is_gcc { vector_math(libmvec, vector_bytes) } else { Vec::new() };
        Self { version, is_gcc, capabilities: Capabilities { vector_bytes, vector_math, ..Default::default() }, macros }
    }
}

/// The functions that exist at every width up to the CPU's, since the end of a loop may use narrower vectors.
fn vector_math(libmvec: &[u8], vector_bytes: u32) -> Vec<String> {
    let symbols: HashSet<&[u8]> = libmvec.split(|byte| *byte == 0).filter(|text| text.starts_with(b"_ZGV")).collect();
    let functions = UNARY.iter().map(|name| (name, "v")).chain(BINARY.iter().map(|name| (name, "vv")));
    let available = functions.cartesian_product([("f", 4), ("", 8)]).filter_map(|((stem, params), (suffix, bytes))| {
        let name = format!("{stem}{suffix}");
        let mut abis = VECTOR_ABIS.iter().filter(|(_, width)| *width <= vector_bytes);
        abis.all(|(abi, width)| symbols.contains(format!("_ZGV{abi}N{}{params}_{name}", width / bytes).as_bytes()))
            .then_some(name)
    });
    available.collect()
}

/// The model and features of this CPU, which decide what "native" means.
pub fn cpu() -> std::io::Result<String> {
    const FIELDS: &[&str] = &["vendor_id", "cpu family", "model", "flags", "CPU implementer", "CPU part", "Features"];
    let lines = BufReader::new(File::open("/proc/cpuinfo")?).lines();
    lines.process_results(|lines| {
        let first_core = lines.take_while(|line| !line.is_empty());
        first_core.filter(|line| FIELDS.iter().any(|field| line.starts_with(field))).join("\n")
    })
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    const LIBMVEC: &[u8] = b"\0_ZGVbN4v_expf\0_ZGVcN8v_expf\0_ZGVdN8v_expf\0_ZGVbN2vv_pow\0";

    fn capabilities(macros: &str) -> (u32, Vec<String>) {
        let Capabilities { vector_bytes, vector_math, .. } = Probe::new(macros.into(), LIBMVEC).capabilities;
        (vector_bytes, vector_math)
    }

    #[test]
    fn vector_math_needs_gcc_and_every_width() {
        assert_eq!(capabilities(""), (16, vec!["expf".into(), "pow".into()]));
        assert_eq!(capabilities("#define __AVX2__ 1"), (32, vec!["expf".into()]));
        assert_eq!(capabilities("#define __AVX2__ 1\n#define __AVX512F__ 1"), (64, vec![]));
        assert_eq!(capabilities("#define __AVX2__ 1\n#define __clang__ 1"), (32, vec![]));
    }
}
