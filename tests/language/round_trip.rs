//! A printed program reads back as the same program, and prints the same again.

use std::fs;
use std::path::{Path, PathBuf};

use kenaz::compile::{Options, Stage, run_to};
use kenaz::front;
use kenaz::ir::{Block, Program, Var, Vars};
use kenaz::target::{Capabilities, Target};

use crate::{on_compiler_stack, read};

/// Takes its programs, as Futhark's IR text, from the folder that `KENAZ_IR_CORPUS` names, or else from the samples.
#[test]
fn a_corpus_survives() {
    let folder = std::env::var_os("KENAZ_IR_CORPUS").unwrap_or_else(|| "tests/futhark/samples/0.27.1".into());
    let files = files_under(Path::new(&folder));
    assert!(!files.is_empty());
    let mut faults = 0;
    for path in &files {
        let verdict = on_compiler_stack(|| {
            let program = read(path.to_str().unwrap(), &fs::read_to_string(path).unwrap());
            round_trip_stages(&program.map_err(|errors| errors[0].to_string())?)
        });
        faults += usize::from(verdict.inspect_err(|fault| println!("{}: {fault}", path.display())).is_err());
    }
    println!("{} of {} programs survive", files.len() - faults, files.len());
    assert_eq!(faults, 0);
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => {
            path.extension().filter(|&extension| extension == "fut_soacs").map(|_| path.into()).into_iter().collect()
        }
    }
}

/// Tries a program, and the output of each stage for each target that takes it.
pub fn round_trip_stages(program: &Program) -> Result<(), String> {
    round_trip(program)?;
    for target in [Target::C, Target::Multicore, Target::Cuda] {
        let options = Options { target, capabilities: Capabilities::default(), entry: None, standalone: false };
        for stage in [Stage::Optimised, Stage::Lowered, Stage::Planned] {
            let output = std::panic::catch_unwind(|| run_to(stage, program.clone(), &options));
            let output = output.map_err(|_| "the compiler panics".into());
            let verdict = output.and_then(|output| output.map_or(Ok(()), |output| round_trip(&output)));
            verdict.map_err(|fault| format!("{stage} for {target}: {fault}"))?;
        }
    }
    Ok(())
}

pub fn round_trip(program: &Program) -> Result<(), String> {
    let expected = renumbered(program.clone());
    for (name, print) in [("printed.kz", front::to_text as fn(&Program) -> String), ("printed.json", front::to_json)] {
        let text = print(program);
        let again = read(name, &text).map_err(|errors| {
            let line = errors[0].location.as_ref().and_then(|at| text.lines().nth(at.line as usize - 1));
            format!("{}, in {}", errors[0], line.unwrap_or_default().trim())
        })?;
        if let Some((before, after)) =
            text.split('\n').zip(print(&again).split('\n')).find(|(before, after)| before != after)
        {
            return Err(format!("{name}: `{before}` became `{after}`"));
        }
        if renumbered(again) != expected {
            return Err(format!("{name} is another program"));
        }
    }
    Ok(())
}

/// The program with its variables unnamed, and numbered in the order in which they are bound.
fn renumbered(mut program: Program) -> Program {
    for function in &mut program.functions {
        let old = std::mem::take(&mut function.vars);
        let mut numbering = Numbering { numbers: vec![Var(u32::MAX); old.count()], old, new: Vars::default() };
        function.params.iter_mut().for_each(|param| numbering.bind(&mut param.var));
        numbering.block(&mut function.body);
        function.vars = numbering.new;
    }
    program
}

struct Numbering {
    old: Vars,
    new: Vars,
    numbers: Vec<Var>,
}

impl Numbering {
    fn bind(&mut self, var: &mut Var) {
        self.numbers[var.0 as usize] = self.new.add(self.old[*var].ty, None);
        *var = self.numbers[var.0 as usize];
    }

    fn block(&mut self, block: &mut Block) {
        for statement in &mut block.statements {
            statement.op.replace_operands(|var| self.numbers[var.0 as usize].into());
            statement.op.binders_mut().into_iter().chain(&mut statement.results).for_each(|var| self.bind(var));
            statement.op.blocks_mut().into_iter().for_each(|block| self.block(block));
        }
        for result in &mut block.results {
            *result = result.var().map_or(*result, |var| self.numbers[var.0 as usize].into());
        }
    }
}
