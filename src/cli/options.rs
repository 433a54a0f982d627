//! The command line's grammar.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser};
use strum::IntoEnumIterator;

use crate::compile::Stage;
use crate::emit::library::Abi;
use crate::service::View;
use crate::target::Target;

/// A compile server for data-parallel programs.
///
/// Programs are .kz, .json, .fut or .fut_soacs files.
#[derive(Parser)]
#[command(name = "kenaz", version, propagate_version = true)]
pub enum Command {
    /// Run an entry point and print its results
    Run(Run),
    /// Report a program's errors and warnings
    Check(Program),
    /// Print a stage of the pipeline
    Show(Show),
    /// Build for one core
    C(Build),
    /// Build for all cores
    Multicore(Build),
    /// Build for an NVIDIA GPU
    Cuda(Build),
    /// Build for an OpenCL device
    Opencl(Build),
    /// Answer requests over HTTP
    Serve(Serve),
    /// List the toolchains and devices found, and say how to get the missing ones
    Doctor,
    /// Run `futhark dataset`, as Futhark's tools ask of their compiler
    Dataset(Forward),
    /// Run `futhark dev`, likewise
    Dev(Forward),
    #[command(name = crate::run::SUBCOMMAND, hide = true)]
    Runner,
    #[command(name = crate::build::nvrtc::SUBCOMMAND, hide = true)]
    NvrtcWorker { library: PathBuf },
}

#[derive(Args)]
pub struct Program {
    /// A .kz, .json, .fut or .fut_soacs file
    pub file: PathBuf,
    /// Print no warnings
    #[arg(short = 'w')]
    pub no_warnings: bool,
    /// Treat warnings as errors
    #[arg(long = "Werror")]
    pub warnings_fail: bool,
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub program: Program,
    /// The entry point [default: main, or the only one]
    #[arg(short, long)]
    pub entry: Option<String>,
    /// [default: cuda or opencl if there is a GPU, or else multicore]
    #[arg(long, value_parser = target())]
    pub target: Option<Target>,
    /// Print timings, peak memory and the time of each kernel to standard error
    #[arg(long)]
    pub profile: bool,
    /// Values such as -3 or [1.5,2], or .npy files [default: read from standard input]
    #[arg(value_name = "ARG")]
    pub arguments: Vec<String>,
}

#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    pub program: Program,
    #[arg(long, value_parser = view())]
    pub stage: View,
    /// [default: as for `run`, or the one whose device code the stage is]
    #[arg(long, value_parser = target())]
    pub target: Option<Target>,
    /// Only this entry point
    #[arg(short, long)]
    pub entry: Option<String>,
    /// Print a program as JSON IR
    #[arg(long)]
    pub json: bool,
    /// For ptx, an architecture such as sm_90 [default: that of this machine's GPU]
    #[arg(long = "arch", value_name = "ARCH", value_parser = architecture)]
    pub architecture: Option<u32>,
}

#[derive(Args)]
pub struct Build {
    #[command(flatten)]
    pub program: Program,
    /// Make an executable that runs an entry point on standard input [default]
    #[arg(long, group = "product")]
    pub executable: bool,
    /// Make an executable that speaks Futhark's server protocol
    #[arg(long, group = "product")]
    pub server: bool,
    /// Make OUT.c, OUT.h and OUT.json, a library with Futhark's C API
    #[arg(long, group = "product")]
    pub library: bool,
    /// The style of a library's API [default: that of the Futhark that printed the IR, or else 0.26]
    #[arg(long, requires = "library", conflicts_with_all = ["executable", "server"], value_parser = abi())]
    pub abi: Option<Abi>,
    /// The output's name [default: FILE without its extension]
    #[arg(short, value_name = "OUT")]
    pub output: Option<PathBuf>,
    /// Say how long the build took
    #[arg(short, long)]
    pub verbose: bool,
    /// In a .fut file, keep the checks that #[unsafe] removes
    #[arg(long)]
    pub safe: bool,
    /// In a .fut file, make this function an entry point too
    #[arg(long = "entry-point", value_name = "NAME")]
    pub entry_points: Vec<String>,
    /// For cuda, an architecture such as sm_90 [default: that of this machine's GPU]
    #[arg(long = "arch", value_name = "ARCH", value_parser = architecture)]
    pub architecture: Option<u32>,
}

#[derive(Args)]
pub struct Serve {
    /// Port 0 takes any free port
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7370")]
    pub listen: String,
    /// Allow an address beyond loopback. Traffic is not encrypted, and whoever has the token can run code as this user
    #[arg(long)]
    pub allow_remote: bool,
}

#[derive(Args)]
#[command(disable_help_flag = true, disable_version_flag = true)]
pub struct Forward {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    pub arguments: Vec<OsString>,
}

impl Command {
    /// Exits if the command line is wrong or asks for help.
    pub fn from_environment() -> Self {
        let mut words: Vec<OsString> = std::env::args_os().collect();
        if words.get(1).is_some_and(|word| word == "run") {
            // With a space in front, which values ignore, a negative number is not taken for an option.
            for word in words.iter_mut().filter(|word| word.to_str().is_some_and(is_negative_number)) {
                *word = format!(" {}", word.display()).into();
            }
        }
        Self::parse_from(words)
    }
}

fn is_negative_number(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|rest| {
        rest.starts_with(|first: char| first.is_ascii_digit() || first == '.')
            || ["f16.", "f32.", "f64."].iter().any(|ty| rest.starts_with(ty))
    })
}

fn target() -> impl TypedValueParser<Value = Target> {
    PossibleValuesParser::new(Target::iter().map(|target| target.to_string())).try_map(|name| name.parse::<Target>())
}

fn architecture(name: &str) -> Result<u32, &'static str> {
    name.strip_prefix("sm_").and_then(|number| number.parse().ok()).ok_or("expected a name such as sm_90")
}

fn abi() -> impl TypedValueParser<Value = Abi> {
    PossibleValuesParser::new(Abi::iter().map(|abi| abi.to_string())).try_map(|name| name.parse::<Abi>())
}

fn view() -> impl TypedValueParser<Value = View> {
    let names =
        Stage::iter().map(|stage| stage.to_string()).chain(["c", "cuda", "ptx", "opencl", "spir"].map(String::from));
    PossibleValuesParser::new(names).try_map(|name| match &*name {
        "c" => Ok(View::C),
        "cuda" => Ok(View::Cuda),
        "ptx" => Ok(View::Ptx),
        "opencl" => Ok(View::Opencl),
        "spir" => Ok(View::Spir),
        stage => stage.parse().map(View::Program),
    })
}
