//! The command line. `docs/cli.md` describes it.

mod build;
mod library;
mod options;
mod run;
mod serve;

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

use crate::build::{Futhark, Input, Scratch, Settings, failed, nvrtc, pool};
use crate::error::{Code, Error, Result};
use crate::service::{Fault, Life, Made, Service, Show};
use crate::target::Target;
use options::{Command, Forward, Program};

/// At exit, how long to wait for a pass or an interpretation, neither of which can be interrupted.
const EXIT_PATIENCE: Duration = Duration::from_millis(250);

type Outcome<T = ()> = Result<T, Fault>;

pub fn main() -> ExitCode {
    dispatch(Command::from_environment()).unwrap_or_else(|fault| {
        note(&fault.render(wants_colour()));
        // Futhark's tools take 2, and not 1, to mean that the program was rejected.
        match fault.code() {
            Code::BadRequest | Code::SyntaxError | Code::TypeError | Code::Unsupported | Code::LimitExceeded => {
                2.into()
            }
            _ => ExitCode::FAILURE,
        }
    })
}

fn dispatch(command: Command) -> Outcome<ExitCode> {
    let once = Life::OneCommand;
    match command {
        Command::Run(options) => with_service(once, async |service| run::run(&service, options).await),
        Command::Check(program) => with_service(once, async |service| check(&service, program).await),
        Command::Show(options) => with_service(once, async |service| show(&service, options).await),
        Command::C(options) => build::build(Target::C, options),
        Command::Multicore(options) => build::build(Target::Multicore, options),
        Command::Cuda(options) => build::build(Target::Cuda, options),
        Command::Opencl(options) => build::build(Target::Opencl, options),
        Command::Serve(options) => with_service(Life::Server, async |service| serve::serve(service, options).await),
        Command::Doctor => with_service(once, async |service| doctor(&service).await),
        Command::Dataset(options) => forward("dataset", options),
        Command::Dev(options) => forward("dev", options),
        Command::Runner => Ok(crate::run::runner_main()),
        Command::NvrtcWorker { library } => {
            nvrtc::worker_main(&library).map_err(failed("serve NVRTC"))?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// Runs a command until it ends or a signal asks it to, and then leaves no children or temporary files.
fn with_service(life: Life, command: impl AsyncFnOnce(Arc<Service>) -> Outcome) -> Outcome<ExitCode> {
    tracing_subscriber::fmt().with_writer(io::stderr).with_ansi(wants_colour()).with_target(false).init();
    let scratch = Scratch::new().map_err(failed("create a temporary folder"))?;
    let executable = std::env::current_exe().map_err(failed("find the kenaz binary"))?;
    let settings = Settings { executable, cache: cache_folder()?, scratch: scratch.path().to_owned() };
    let runtime = pool::runtime().map_err(failed("start threads"))?;
    let outcome = runtime.block_on(async {
        let listen = |kind| signal(kind).map_err(failed("listen for signals"));
        let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        let stopped_by = tokio::select! {
            outcome = command(Arc::new(Service::new(settings, life)?)) => return outcome.map(|()| ExitCode::SUCCESS),
            _ = interrupt.recv() => SignalKind::interrupt(),
            _ = terminate.recv() => SignalKind::terminate(),
        };
        // A signal is how a server is meant to end. Other commands report it as shells do.
        Ok(if life == Life::Server { ExitCode::SUCCESS } else { (128 + stopped_by.as_raw_value() as u8).into() })
    });
    runtime.shutdown_timeout(EXIT_PATIENCE);
    outcome
}

async fn check(service: &Service, program: Program) -> Outcome {
    program.accept(service.check(&program.input()?.into()).await?)
}

async fn show(service: &Service, options: options::Show) -> Outcome {
    let options::Show { program, stage: view, target, entry, json, architecture } = options;
    let shown = service.show(Show { input: program.input()?.into(), view, target, entry, json, architecture }).await?;
    print([program.accept(shown)?.trim_end()])
}

async fn doctor(service: &Service) -> Outcome {
    print(service.doctor().await.into_iter().map(|finding| match finding.found {
        Ok(found) => format!("{:16}{found}", finding.subject),
        Err(error) => format!("{:16}missing; needed for {}\n{:16}{error}", finding.subject, finding.needed_for, ""),
    }))
}

fn forward(tool: &str, options: Forward) -> Outcome<ExitCode> {
    let error = std::process::Command::new(Futhark::find()?.path).arg(tool).args(options.arguments).exec();
    Err(failed("run Futhark")(error).into())
}

impl Program {
    fn input(&self) -> Result<Input> {
        Input::from_file(&self.file)
    }

    /// Prints the warnings, and gives the output unless they count as errors.
    fn accept<T>(&self, Made { output, warnings }: Made<T>) -> Outcome<T> {
        if self.no_warnings || warnings.is_empty() {
            return Ok(output);
        }
        note(&warnings.join("\n\n"));
        if self.warnings_fail {
            return Err(Error::new(Code::TypeError, "--Werror makes the warnings above errors").into());
        }
        Ok(output)
    }
}

fn cache_folder() -> Result<PathBuf> {
    let chosen = std::env::var_os("KENAZ_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("kenaz")));
    folder.ok_or_else(|| Error::new(Code::BadRequest, "there is no home folder for the cache; set KENAZ_CACHE_DIR"))
}

fn print(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Outcome {
    print_with(|out| lines.into_iter().try_for_each(|line| writeln!(out, "{}", line.as_ref())))
}

/// Writes to standard output. A reader that has had enough, as `head` does, is no failure.
fn print_with(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Outcome {
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(failed("write the output")(error).into()),
        _ => Ok(()),
    }
}

/// Writes to standard error. If that fails, there is nowhere left to say so.
fn note(text: &str) {
    writeln!(io::stderr(), "{text}").ok();
}

fn wants_colour() -> bool {
    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}
