//! Running an entry point.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::protocol::{Account, Cache, DEFAULT_TIMEOUT_MS, Event, Report, RunReply, RunRequest, Timings};
use super::{Fault, Service};
use crate::build::{Entries, Errors, Input, Phase, Trace, find_entry};
use crate::compile::Options;
use crate::error::{Code, Error, Result};
use crate::front::Language;
use crate::interpret;
use crate::ir::{OpaqueType, Signature};
use crate::run::{self, Kind};
use crate::target::Target;
use crate::value::{Value, json, read_without_units};

/// The server holds results several times over, as bytes and as text, so unbounded ones could use up its memory.
const MOST_RESULT_BYTES_AS_LISTS: usize = 256 << 20;
const MOST_RESULT_BYTES_AS_BINARY: usize = 1 << 30;

pub struct Call {
    pub input: Arc<Input>,
    pub target: Option<Target>,
    pub entry: Option<String>,
    pub arguments: Arguments,
    pub profile: bool,
    pub timeout_ms: u32,
    pub most_result_bytes: usize,
}

/// Arguments take the entry point's types, so they are read only once those are known.
pub struct Arguments {
    /// About how much there is to read.
    pub bytes: usize,
    pub read: Box<ReadArguments>,
}

type ReadArguments = dyn FnOnce(&Signature, &[OpaqueType]) -> Result<Vec<Value>> + Send;

pub struct Finished {
    /// The components of the results, in order.
    pub results: Vec<Value>,
    pub account: Account,
    interface: Arc<Interface>,
}

struct Interface {
    signature: Signature,
    opaque_types: Vec<OpaqueType>,
}

/// What a target gives back.
struct Ran {
    interface: Arc<Interface>,
    results: Vec<Value>,
    timings: run::Timings,
    warnings: Vec<String>,
    report: Report,
}

impl Service {
    /// [`Service::call`], with values as JSON.
    pub async fn run(&self, request: RunRequest) -> Result<RunReply, Fault> {
        let RunRequest { source, language, target, entry, args, profile, binary, timeout_ms } = request;
        let (args, profile, binary) = (args.unwrap_or_default(), profile == Some(true), binary == Some(true));
        let input = Arc::new(Input::from_text(language.unwrap_or(Language::Kenaz), source));
        let arguments = Arguments {
            bytes: args.iter().map(|argument| argument.get().len()).sum(),
            read: Box::new(move |signature, opaque_types| json::read_arguments(&args, signature, opaque_types)),
        };
        let timeout_ms = timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS);
        let (form, most_result_bytes) = if binary {
            (json::Form::Binary, MOST_RESULT_BYTES_AS_BINARY)
        } else {
            (json::Form::Lists, MOST_RESULT_BYTES_AS_LISTS)
        };
        let call = Call { input, target, entry, arguments, profile, timeout_ms, most_result_bytes };
        let Finished { results, account, interface } = self.call(call).await?;

        let bytes = results.iter().map(|value| value.bytes.len()).sum();
        let write = move || json::write_results(&results, &interface.signature, &interface.opaque_types, form);
        Ok(RunReply { results: self.convert(bytes, write).await??, account })
    }

    /// Dropping the future kills the compilers or the runner that work for it alone.
    pub async fn call(&self, call: Call) -> Result<Finished, Fault> {
        let (start, trace, input, timeout_ms) = (Instant::now(), Trace::default(), call.input.clone(), call.timeout_ms);
        let deadline = start + Duration::from_millis(timeout_ms.into());
        let work = async {
            let target = match call.target {
                Some(target) => target,
                None => self.default_target().await,
            };
            let ran = match target {
                Target::Interpreter => self.interpret(call, deadline, &trace).await?,
                _ => self.execute(call, target, &trace).await?,
            };
            Ok((target, ran))
        };
        let late = |_| Err(Error::new(Code::Timeout, format!("there was no result within {timeout_ms} ms")).into());
        let done = tokio::time::timeout_at(deadline.into(), work).await.unwrap_or_else(late);
        let (target, Ran { interface, results, timings, warnings, report }) = done.map_err(Fault::of(&input))?;

        let cache = if trace.is_empty() { Cache::Hit } else { Cache::Miss };
        let timings = all_timings(&trace, timings, start.elapsed());
        Ok(Finished { results, interface, account: Account { target, cache, timings, warnings, report } })
    }

    async fn execute(&self, call: Call, target: Target, trace: &Trace) -> Result<Ran, Errors> {
        let Call { input, entry, arguments, profile, timeout_ms, most_result_bytes, .. } = call;
        let kind = Kind::of(target);
        let build = async {
            let capabilities = self.builder.cc().await?.probe.capabilities.clone();
            let options = Options { target, capabilities, entry, standalone: false };
            let generated = self.builder.generate(&input, options, Entries::One, trace).await?;
            let (interface, arguments) = self.read(arguments, &generated.entries[0], &generated.opaque_types).await?;
            let architecture = if kind == Kind::Cuda { Some(self.device(kind).await?.architecture) } else { None };
            let built = self.builder.loadable(&generated, architecture, trace).await?;
            Ok::<_, Errors>((generated, interface, arguments, built))
        };
        // The runtime builds and a runner starts while the program compiles.
        let runners = async { Ok(self.runners().await.inspect(|runners| runners.warm(kind))?) };
        let ((generated, interface, arguments, built), runners) = tokio::try_join!(biased; build, runners)?;

        let (mut program, timeout) = (built.artifact(kind), Duration::from_millis(timeout_ms.into()));
        if kind == Kind::Opencl
            && let Some(image) = &built.device
        {
            program.cache_file = self.builder.binary_cache(image, &self.device(kind).await?);
        }
        let call =
            run::Call { program, entry: 0, arguments, profile, tunables: Vec::new(), most_result_bytes, timeout };
        let locate = |site: Option<usize>| generated.sites.get(site?)?.clone();
        let outcome = runners.call(call).await;
        let run::Outcome { results, timings, report } =
            outcome.map_err(|failure| failure.error.at(&locate(failure.site).map(Arc::new)))?;
        let events = report.events.into_iter().map(|run::Event { name, site, microseconds, count }| Event {
            name,
            duration_us: microseconds,
            count,
            // The copies of arguments and results belong to the entry point.
            location: locate(site.or(Some(0))),
        });
        let report = Report { memory: report.memory, events: events.collect() };
        Ok(Ran { interface, results, timings, warnings: generated.warnings.clone(), report })
    }

    async fn interpret(&self, call: Call, deadline: Instant, trace: &Trace) -> Result<Ran, Errors> {
        let checked = self.builder.check(&call.input, trace).await?;
        let signature = &checked.program.entries[find_entry(&checked.program, call.entry.as_deref())?].signature;
        let (interface, arguments) = self.read(call.arguments, signature, &checked.program.opaque_types).await?;
        let (entry, warnings) = (signature.name.clone(), checked.warnings.clone());
        let run = self.interpreters.compute(move || {
            let (start, settings) =
                (Instant::now(), interpret::Settings { deadline: Some(deadline), ..Default::default() });
            interpret::run(&checked.program, &entry, arguments, &settings).map(|results| (results, start.elapsed()))
        });
        let (results, run) = run.await??;
        run::check_result_bytes(results.iter().map(|value| value.bytes.len()).sum(), call.most_result_bytes)?;
        let timings = run::Timings { run, ..Default::default() };
        Ok(Ran { interface, results, timings, warnings, report: Report::default() })
    }

    async fn read(
        &self,
        arguments: Arguments,
        signature: &Signature,
        opaque_types: &[OpaqueType],
    ) -> Result<(Arc<Interface>, Vec<Value>)> {
        let interface = Arc::new(Interface { signature: signature.clone(), opaque_types: opaque_types.to_vec() });
        let read = move || {
            let values = read_without_units(&interface.signature, &interface.opaque_types, arguments.read)?;
            Ok((interface, values))
        };
        self.convert(arguments.bytes, read).await?
    }
}

fn all_timings(trace: &Trace, runner: run::Timings, total: Duration) -> Timings {
    let milliseconds = |time: Duration| time.as_nanos() as f64 / 1e6;
    let phase = |phase| milliseconds(trace.spent(phase));
    Timings {
        futhark_ms: phase(Phase::Futhark),
        read_ms: phase(Phase::Read),
        generate_ms: phase(Phase::Generate),
        cc_ms: phase(Phase::Cc),
        nvrtc_ms: phase(Phase::Nvrtc),
        load_ms: milliseconds(runner.load),
        upload_ms: milliseconds(runner.upload),
        run_ms: milliseconds(runner.run),
        download_ms: milliseconds(runner.download),
        total_ms: milliseconds(total),
    }
}
