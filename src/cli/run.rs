//! `kenaz run`.

use std::io::{self, IsTerminal, Read, Write};

use indexmap::IndexMap;
use itertools::Itertools;

use super::options::Run;
use super::{Outcome, note, print_with};
use crate::error::{Code, Error, Result};
use crate::ir::{OpaqueType, Signature, ValueType};
use crate::service::protocol::{Account, Timings};
use crate::service::{Arguments, Call, Finished, Made, Service};
use crate::value::{self, Value, npy, text};

pub async fn run(service: &Service, options: Run) -> Outcome {
    let Run { program, entry, target, profile, arguments: words } = options;
    let read = Box::new(move |signature: &_, opaque_types: &_| read_arguments(&words, signature, opaque_types));
    // Files and standard input may be of any size, and may block.
    let arguments = Arguments { bytes: usize::MAX, read };
    let (input, timeout_ms, most_result_bytes) = (program.input()?.into(), u32::MAX, usize::MAX);
    let call = Call { input, target, entry, arguments, profile, timeout_ms, most_result_bytes };
    let Finished { results, account, .. } = service.call(call).await?;
    let results = program.accept(Made { output: results, warnings: account.warnings.clone() })?;
    print_with(|out| results.iter().try_for_each(|value| text::write_to(value, out).and_then(|()| writeln!(out))))?;
    if profile {
        note(&profile_table(&account));
    }
    Ok(())
}

fn read_arguments(words: &[String], signature: &Signature, opaque_types: &[OpaqueType]) -> Result<Vec<Value>> {
    let types = value::argument_types(signature, opaque_types)?;
    if words.is_empty() && !types.is_empty() && !io::stdin().is_terminal() {
        let mut input = Vec::new();
        io::stdin().read_to_end(&mut input).map_err(unreadable("standard input"))?;
        return text::read_arguments(&input, signature, opaque_types);
    }
    value::check_count(signature, types.len(), words.len())?;
    let read = |(word, (position, ty)): (&String, _)| {
        read_word(word, ty).map_err(|error| value::in_argument(signature, position, error))
    };
    words.iter().zip(types).map(read).collect()
}

fn read_word(word: &str, ty: ValueType) -> Result<Value> {
    if word.ends_with(".npy") {
        npy::read(std::fs::read(word).map_err(unreadable(word))?, ty)
    } else {
        text::read(word.as_bytes(), ty)
    }
}

fn unreadable(name: &str) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::new(Code::BadRequest, format!("cannot read {name}: {error}"))
}

/// The phases, peak memory, and the events added up by name and place, longest first.
fn profile_table(Account { target, cache, timings, report, .. }: &Account) -> String {
    let Timings {
        futhark_ms,
        read_ms,
        generate_ms,
        cc_ms,
        nvrtc_ms,
        load_ms,
        upload_ms,
        run_ms,
        download_ms,
        total_ms,
    } = *timings;
    let names = ["futhark", "read", "generate", "cc", "nvrtc", "load", "upload", "run", "download", "total"];
    let times = [futhark_ms, read_ms, generate_ms, cc_ms, nvrtc_ms, load_ms, upload_ms, run_ms, download_ms, total_ms];
    let phases = names.iter().zip(times).filter(|(_, time)| *time > 0.0);
    let phases = phases.map(|(name, time)| format!("{name} {time:.2}")).join(", ");
    let mut lines = vec![format!("target {target}, cache {cache}"), format!("milliseconds: {phases}")];
    lines.extend(report.memory.iter().map(|(space, bytes)| format!("peak memory in {space}: {bytes} bytes")));

    let mut centres = IndexMap::<_, (u64, f64)>::new();
    for event in &report.events {
        let (runs, total) = centres.entry((&event.name, &event.location)).or_default();
        (*runs, *total) = (*runs + event.count, *total + event.duration_us);
    }
    centres.sort_by(|_, (_, a), _, (_, b)| b.total_cmp(a));
    if let Some(width) = centres.keys().map(|(name, _)| name.chars().count().max("event".len())).max() {
        lines.push(format!("\n{:width$} {:>8} {:>12} {:>12}  source", "event", "runs", "mean µs", "total µs"));
        lines.extend(centres.into_iter().map(|((name, location), (runs, total))| {
            let source = location.as_ref().map(|place| format!("  {place}")).unwrap_or_default();
            format!("{name:width$} {runs:>8} {:>12.1} {total:>12.1}{source}", total / runs as f64)
        }));
    }
    lines.join("\n")
}
