//! Starts kernels, and finds room for the arrays that their threads make.

use crate::ir::*;
use crate::lower::{Lower, Place, View};
use crate::optimise::folder::Scope;
use crate::plan::PRIVATE_ELEMENTS;

/// A launch has fewer blocks if their scratch arrays would need more bytes than this.
const SCRATCH_BYTES: i64 = 2 << 30;

/// The launch being written.
pub struct Kernel {
    /// The position of its body among the open blocks.
    pub depth: usize,
    threads: Atom,
    /// Memory that the host allocates for it, each with the elements that a block needs.
    scratch: Vec<(Var, Atom)>,
    /// The shared arrays through which its threads exchange values.
    pub(super) exchanges: Vec<View>,
}

impl Lower<'_, '_> {
    /// A body that makes arrays must loop over its work with a `Forall`, since it may get fewer blocks than asked.
    pub(super) fn launch(
        &mut self,
        name: &str,
        blocks: Atom,
        threads: Atom,
        place: Place,
        body: impl FnOnce(&mut Self),
    ) {
        self.out.begin(Scope::Launch);
        self.kernel = Some(Kernel { depth: self.out.depth(), threads, scratch: Vec::new(), exchanges: Vec::new() });
        let thread = self.thread();
        self.out.assume_ordered(thread, threads, 1);
        let carrying = std::mem::take(&mut self.carrying);
        self.at(place, body);
        self.carrying = carrying;
        let (body, scratch) = (self.out.end(Vec::new()), self.kernel.take().expect("set above").scratch);

        let mut blocks = self.out.min(blocks, i64::from(i32::MAX));
        let is_large = |count: &Atom| count.integer().is_none_or(|count| count > PRIVATE_ELEMENTS);
        let allocates =
            body.any(&mut |op| matches!(op, Op::Alloc { space: Space::Global, count, .. } if is_large(count)));
        if allocates || !scratch.is_empty() {
            let resident = self.resident_blocks(threads);
            blocks = self.out.min(blocks, resident);
        }
        for &(memory, elements) in &scratch {
            let share = SCRATCH_BYTES / (scratch.len() * self.out.type_of(memory).elem().bytes()) as i64;
            let divisor = self.out.max(elements, 1);
            let affordable = self.out.quot(share, divisor);
            let affordable = self.out.max(affordable, 1);
            blocks = self.out.min(blocks, affordable);
        }
        for (memory, elements) in scratch {
            let count = self.out.saturating_mul(elements, blocks);
            self.out.define(memory, Op::Alloc { space: Space::Global, elem: self.out.type_of(memory).elem(), count });
        }
        let one = Atom::from(1);
        self.out.effect(Op::Launch {
            name: name.to_owned(),
            blocks: [blocks, one, one],
            threads: [threads, one, one],
            body,
        });
    }

    /// Runs the body for each number below the count, each in one thread.
    pub(in crate::lower) fn launch_threads(&mut self, name: &str, count: Atom, body: impl FnOnce(&mut Self, Atom)) {
        // Threads that do unequal work are balanced best in small blocks.
        let threads = self.block_threads();
        let threads = self.out.quot_up(threads, 2);
        let blocks = self.out.quot_up(count, threads);
        self.launch(name, blocks, threads, Place::Thread, |lower| lower.forall(Level::Grid, count, body));
    }

    pub(in crate::lower) fn kernel(&self) -> &Kernel {
        self.kernel.as_ref().expect("a launch is being written")
    }

    pub(super) fn threads(&self) -> Atom {
        self.kernel().threads
    }

    pub(super) fn thread(&mut self) -> Atom {
        self.out.query(Query::ThreadIndex(0))
    }

    pub(super) fn barrier(&mut self) {
        self.out.effect(Op::Barrier(Group::Block));
    }

    /// This thread's or block's part of memory that the host allocates, if the host knows the size and no earlier
    /// array from the same statement can still be in use.
    pub(in crate::lower) fn kernel_scratch(&mut self, elem: Prim, shape: &[Atom]) -> Option<View> {
        let (depth, threads) = (self.kernel.as_ref()?.depth, self.threads());
        let size = self.out.product(shape);
        let small = size.integer().is_some_and(|size| size <= PRIVATE_ELEMENTS);
        if self.place == Place::Thread && (small || self.carrying || self.out.depth_of(size) >= depth) {
            return None;
        }
        // The statement may be under a check that would have refused a negative size.
        let size = self.out.max(size, 0);
        let block = self.out.query(Query::BlockIndex(0));
        let (elements, offset, spacing) = if self.place == Place::Block {
            (size, self.out.mul(block, size), 1.into())
        } else {
            // Interleaved, so that the threads of a warp touch neighbouring elements.
            let (elements, thread) = (self.out.saturating_mul(size, threads), self.thread());
            (elements, self.out.mul_add(block, elements, thread), threads)
        };
        let memory = self.out.fresh_at(depth - 1, Type::Memory { elem, space: Space::Global });
        self.kernel.as_mut()?.scratch.push((memory, elements));
        Some(View::spaced(&mut self.out, memory, offset, spacing, shape))
    }
}
