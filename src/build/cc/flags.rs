//! The flags for program units. Those for the runtime are with its source, in `run::rts`.

#[cfg(target_arch = "x86_64")]
pub const NATIVE: &[&str] = &["-march=native", "-mprefer-vector-width=512"];
#[cfg(not(target_arch = "x86_64"))]
pub const NATIVE: &[&str] = &["-mcpu=native"];

/// Floating point stays IEEE, apart from fused multiply and add.
pub const PROGRAM: &[&str] = &[
    "-std=gnu11",
    "-O2",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-ffp-contract=fast",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-fPIC",
    "-fno-semantic-interposition",
    "-fno-asynchronous-unwind-tables",
    "-fno-stack-protector",
    "-nostdinc",
    "-pipe",
    "-w",
];

/// Lowering shapes loops for the vectoriser. Vectorising straight-line code would only cost compile time.
pub const PROGRAM_GCC: &[&str] =
    &["-ftree-loop-vectorize", "-fno-tree-slp-vectorize", "-fvect-cost-model=dynamic", "-funswitch-loops"];

/// Most of a link goes on reading the symbols of libc and the start files, so they are left out, and the loader finds
/// what the unit needs of libc. libm stays: a reference without a version would get its old, slow entry points. Its
/// linker script brings in libmvec where that is used.
pub const SHARED: &[&str] = &["-shared", "-nostdlib", "-s", "-Wl,--as-needed", "-lm", "-lgcc"];

pub const SHARED_GCC: &[&str] = &["-fno-use-linker-plugin"];

/// Goes before a unit that is linked without libc. Of the libc functions that compilers call, only `memcpy` has an old,
/// slow version. `memmove` has one version, and the same code as the current `memcpy`.
pub const SHARED_PREFIX: &str = "void *memcpy(void *, const void *, __SIZE_TYPE__) __asm__(\"memmove\");\n#line 1\n";
