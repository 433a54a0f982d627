//! Kernels. Blocks run one after another. Within a block, each thread runs alone up to the next statement that holds a
//! barrier or a shuffle, and the threads that reach such a statement go through it in lockstep.
//!
//! So a thread may spin on what an earlier block wrote, but not on what a later block or another thread has yet to do.

use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::broken;
use super::machine::{Datum, Frame, Machine};
use super::memory::Memory;
use crate::error::{Code, Error, Result};
use crate::ir::{Atom, Block, FunctionId, Group, Level, Op, Program, Query, Shuffle, Statement, Var};

/// What every GPU allows in a block.
const MOST_THREADS: i64 = 1024;

/// The statements at which threads meet: barriers, shuffles, and all within a launch that holds or calls one.
#[derive(Default)]
pub struct Collectives {
    statements: FxHashSet<*const Statement>,
    functions: FxHashSet<FunctionId>,
}

impl Collectives {
    pub fn of(program: &Program) -> Self {
        let mut found = Self::default();
        loop {
            let known = found.functions.len();
            for (id, function) in (0..).zip(&program.functions) {
                if found.mark(&function.body) {
                    found.functions.insert(FunctionId(id));
                }
            }
            if found.functions.len() == known {
                return found;
            }
        }
    }

    fn mark(&mut self, block: &Block) -> bool {
        let mut any = false;
        for statement in &block.statements {
            let nested = statement.op.blocks().into_iter().filter(|block| self.mark(block)).count() > 0;
            let collective = match statement.op {
                Op::Barrier(_) | Op::Shuffle { .. } => true,
                Op::Call(callee, _) => self.functions.contains(&callee),
                Op::Launch { .. } => false,
                _ => nested,
            };
            if collective {
                self.statements.insert(statement);
                any = true;
            }
        }
        any
    }

    fn first_in(&self, statements: &[Statement]) -> Option<usize> {
        statements.iter().position(|statement| self.statements.contains(&std::ptr::from_ref(statement)))
    }
}

pub struct ThreadBlock {
    /// Counted with axis 0 varying fastest.
    number: i64,
    blocks: [i64; 3],
    threads: [i64; 3],
    shared: FxHashMap<*const Statement, Rc<Memory>>,
}

impl ThreadBlock {
    fn size(&self) -> i64 {
        self.threads.iter().product()
    }

    /// The first thread to reach the statement allocates for them all.
    pub fn shared_memory(
        &mut self,
        statement: &Statement,
        limit: i64,
        allocate: impl FnOnce() -> Result<Rc<Memory>>,
    ) -> Result<Rc<Memory>> {
        let key = std::ptr::from_ref(statement);
        if let Some(memory) = self.shared.get(&key) {
            return Ok(memory.clone());
        }
        let memory = allocate()?;
        self.shared.insert(key, memory.clone());
        let bytes: i64 = self.shared.values().map(|memory| memory.count * memory.elem.bytes() as i64).sum();
        if bytes > limit {
            let message = format!("a block needs {bytes} bytes of shared memory, but can have {limit}");
            return Err(Error::new(Code::LimitExceeded, message));
        }
        Ok(memory)
    }
}

/// The threads that have come to the same statement, in order of their numbers.
type Active<'a, 'p> = [&'a mut Frame<'p>];

impl<'p> Machine<'p> {
    pub fn launch(
        &mut self,
        host: &mut Frame<'p>,
        blocks: [Atom; 3],
        threads: [Atom; 3],
        body: &'p Block,
    ) -> Result<()> {
        let [blocks, threads] = [blocks, threads].map(|sizes| sizes.map(|size| host.size(size)));
        let count = |sizes: [i64; 3]| sizes.into_iter().fold(1, i64::saturating_mul);
        if blocks.iter().chain(&threads).any(|&size| size < 0) {
            return Err(broken(Code::SizeMismatch, format!("cannot launch {blocks:?} blocks of {threads:?} threads")));
        }
        if count(blocks) == 0 || count(threads) == 0 {
            return Ok(());
        }
        if count(threads) > MOST_THREADS || count(blocks) > i64::MAX / MOST_THREADS {
            let message =
                format!("{blocks:?} blocks of {threads:?} threads are too many; a block has up to {MOST_THREADS}");
            return Err(Error::new(Code::LimitExceeded, message));
        }
        // Threads that never meet can take turns with the host's frame.
        let meet = self.collectives.first_in(&body.statements).is_some();
        let mut frames = if meet { self.thread_frames(host, count(threads), &body.free_vars())? } else { Vec::new() };
        for number in 0..count(blocks) {
            self.thread_block = Some(ThreadBlock { number, blocks, threads, shared: FxHashMap::default() });
            if meet {
                self.together(&mut frames.iter_mut().collect::<Vec<_>>(), body)?;
                continue;
            }
            for thread in 0..count(threads) {
                host.thread = thread;
                self.block(host, body)?;
            }
        }
        self.thread_block = None;
        Ok(())
    }

    fn thread_frames(&self, host: &Frame<'p>, count: i64, captured: &IndexSet<Var>) -> Result<Vec<Frame<'p>>> {
        let frame = |thread| {
            let mut frame = Frame::new(host.function, thread, &self.limits)?;
            captured.iter().for_each(|&var| frame.set(var, host.get(var)));
            Ok(frame)
        };
        (0..count).map(frame).collect()
    }

    fn running(&self) -> &ThreadBlock {
        self.thread_block.as_ref().expect("this operation is only for launches")
    }

    pub fn query(&self, frame: &Frame, query: Query) -> i64 {
        let coordinate = |number: i64, sizes: [i64; 3], axis: u8| {
            number / sizes[..axis.into()].iter().product::<i64>() % sizes[usize::from(axis)]
        };
        match query {
            Query::ThreadIndex(axis) => coordinate(frame.thread, self.running().threads, axis),
            Query::BlockIndex(axis) => coordinate(self.running().number, self.running().blocks, axis),
            Query::BlockSize(axis) => self.running().threads[usize::from(axis)],
            Query::GridSize(axis) => self.running().blocks[usize::from(axis)],
            Query::WarpWidth => self.settings.warp_width,
            Query::Cores => self.settings.cores,
            Query::DeviceThreads => self.settings.device_threads,
            Query::SharedBytes => self.settings.shared_bytes,
        }
    }

    /// The indices of a `Forall` that fall to this thread.
    fn share(&self, frame: &Frame, level: Level, count: Atom) -> impl Iterator<Item = i64> + use<> {
        let blocks = || self.running().blocks.iter().product::<i64>();
        let (thread, warp) = (frame.thread, self.settings.warp_width);
        let (member, members) = match level {
            Level::Core => (0, 1),
            Level::Grid => (self.running().number * self.running().size() + thread, blocks() * self.running().size()),
            Level::Block => (self.running().number, blocks()),
            Level::Warp => (thread / warp, (self.running().size() + warp - 1) / warp),
            Level::Thread => (thread, self.running().size()),
        };
        (member..frame.size(count)).step_by(members as usize)
    }

    pub fn forall(
        &mut self,
        frame: &mut Frame<'p>,
        level: Level,
        index: Var,
        count: Atom,
        body: &'p Block,
    ) -> Result<()> {
        self.share(frame, level, count).try_for_each(|at| {
            frame.set(index, at.into());
            self.block(frame, body)
        })
    }

    fn together(&mut self, active: &mut Active<'_, 'p>, block: &'p Block) -> Result<()> {
        let mut rest = &block.statements[..];
        while !active.is_empty() {
            let meeting = self.collectives.first_in(rest);
            let alone = &rest[..meeting.unwrap_or(rest.len())];
            active.iter_mut().try_for_each(|frame| self.statements(frame, alone))?;
            let Some(at) = meeting else { break };
            self.in_lockstep(active, &rest[at]).map_err(|error| error.at(&rest[at].origin))?;
            rest = &rest[at + 1..];
        }
        Ok(())
    }

    fn together_into(&mut self, active: &mut Active<'_, 'p>, block: &'p Block, results: &[Var]) -> Result<()> {
        self.together(active, block)?;
        active.iter_mut().for_each(|frame| frame.assign(results, &block.results));
        Ok(())
    }

    fn in_lockstep(&mut self, active: &mut Active<'_, 'p>, statement: &'p Statement) -> Result<()> {
        let results = &statement.results[..];
        let frames = active.iter_mut().map(|frame| &mut **frame);
        match &statement.op {
            Op::Barrier(group) => self.check_whole(active, *group, "barrier")?,
            Op::Shuffle { from, value, lane } => self.shuffle(active, *from, *value, *lane, results[0])?,
            Op::Measure { body, .. } | Op::Guard { body, .. } => self.together_into(active, body, results)?,
            Op::If { condition, then, otherwise } => {
                let (mut taken, mut others): (Vec<_>, Vec<_>) = frames.partition(|frame| frame.holds(*condition));
                self.together_into(&mut taken, then, results)?;
                self.together_into(&mut others, otherwise, results)?;
            }
            Op::Loop(repeat) => {
                let mut looping: Vec<_> = frames.collect();
                looping.retain_mut(|frame| frame.enter_loop(repeat, results));
                while !looping.is_empty() {
                    self.together(&mut looping, &repeat.body)?;
                    for frame in std::mem::take(&mut looping) {
                        if frame.next_round(repeat, results)? {
                            looping.push(frame);
                        }
                    }
                }
            }
            Op::Forall { level, index, count, body } => {
                let mut shares: Vec<_> = frames.map(|frame| (self.share(frame, *level, *count), frame)).collect();
                while !shares.is_empty() {
                    shares.retain_mut(|(share, frame)| share.next().map(|at| frame.set(*index, at.into())).is_some());
                    self.together(&mut shares.iter_mut().map(|(_, frame)| &mut **frame).collect::<Vec<_>>(), body)?;
                }
            }
            Op::Call(callee, arguments) => {
                let function = &self.program[*callee];
                let callees = frames.map(|frame| self.frame_for(function, frame.get_all(arguments), frame.thread));
                let mut callees = callees.collect::<Result<Vec<_>>>()?;
                self.depth += 1;
                self.together(&mut callees.iter_mut().collect::<Vec<_>>(), &function.body)?;
                self.depth -= 1;
                for (frame, callee) in active.iter_mut().zip(callees) {
                    frame.set_all(results, callee.get_all(&function.body.results));
                }
            }
            other => unreachable!("{other:?} cannot hold a barrier or a shuffle"),
        }
        Ok(())
    }

    /// Checks that each group is here whole or not at all. A block's last warp may be short.
    fn check_whole(&self, active: &Active, group: Group, what: &str) -> Result<()> {
        let threads = self.running().size();
        let width = if group == Group::Block { threads } else { self.settings.warp_width };
        for members in active.chunk_by(|a, b| a.thread / width == b.thread / width) {
            let whole = width.min(threads - members[0].thread / width * width);
            if members.len() as i64 != whole {
                let message = format!("only {} of the {whole} threads of a {group} reach this {what}", members.len());
                return Err(broken(Code::Crashed, message));
            }
        }
        Ok(())
    }

    fn shuffle(&self, active: &mut Active, from: Shuffle, value: Atom, lane: Atom, result: Var) -> Result<()> {
        self.check_whole(active, Group::Warp, "shuffle")?;
        let width = self.settings.warp_width;
        for warp in active.chunk_by_mut(|a, b| a.thread / width == b.thread / width) {
            for own in 0..warp.len() {
                let operand = warp[own].scalar(lane).to_integer();
                let source = match from {
                    Shuffle::Lane => operand,
                    Shuffle::Up => own as i128 - operand,
                    Shuffle::Down => own as i128 + operand,
                    Shuffle::Xor => own as i128 ^ operand,
                };
                let source = usize::try_from(source).ok().filter(|&source| source < warp.len()).unwrap_or(own);
                let passed = Datum::Scalar(warp[source].scalar(value));
                warp[own].set(result, passed);
            }
        }
        Ok(())
    }
}
