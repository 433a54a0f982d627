//! The sizes of blocks, grids and tiles, and the thresholds between versions of a kernel.
//!
//! OpenCL code meets its device only when it runs, so its sizes are tunables that the runtime fits to the device. It
//! also does without what OpenCL 1.2 does not promise: shuffles, float atomics, and progress of one block while another
//! waits. For CUDA, sizes are constants that its compiler can use.

use crate::ir::*;
use crate::lower::Lower;
use crate::target::Target;

const BLOCK_THREADS: i64 = 256;
const TILE_THREADS: i64 = 16;

impl Lower<'_, '_> {
    pub(super) fn is_portable(&self) -> bool {
        self.unit.target == Target::Opencl
    }

    fn power_of_two(&mut self, name: &str, default: i64, most: i64) -> Atom {
        if !self.is_portable() {
            return default.into();
        }
        let wanted = self.out.tunable(name, default.into());
        let wanted = self.out.clamp(wanted, 1, most);
        let exponent = self.out.log2_up(wanted);
        self.out.shl(1, exponent)
    }

    /// A power of two.
    pub(super) fn block_threads(&mut self) -> Atom {
        self.power_of_two("default_thread_block_size", BLOCK_THREADS, 1024)
    }

    /// The side of the square of threads that works on a tile: a power of two, up to 16.
    pub(super) fn tile_threads(&mut self) -> Atom {
        self.power_of_two("default_tile_size", TILE_THREADS, TILE_THREADS)
    }

    /// Whether a thread is to hold a square of totals with this side.
    pub(super) fn wants_register_tile(&mut self, side: i64) -> Atom {
        let wanted = self.power_of_two("default_reg_tile_size", side, side);
        self.out.equal(wanted, side)
    }

    /// How many blocks a kernel gets if it loops over its work. By default, as many as the device holds at once.
    pub(super) fn resident_blocks(&mut self, threads: Atom) -> Atom {
        let capacity = self.out.query(Query::DeviceThreads);
        let blocks = self.out.quot_up(capacity, threads);
        let blocks = self.out.tunable("default_grid_size", blocks);
        self.out.clamp(blocks, 1, i64::from(i32::MAX))
    }

    /// Whether a size calls for another version. None below `least` does, so a small constant size drops the version.
    pub(super) fn reaches(&mut self, name: &str, size: Atom, default: i64, least: i64) -> Atom {
        let possible = self.out.at_most(least, size);
        if possible == false.into() {
            return possible;
        }
        self.thresholds += 1;
        let op =
            Op::Threshold { name: format!("{}.{name}_{}", self.name, self.thresholds), default: default.into(), size };
        let reached = self.out.value(Type::BOOL, op);
        self.out.and(possible, reached)
    }
}
