//! A scan in one pass over memory. Each block scans a tile, and learns its prefix by looking back at earlier tiles.

use super::THREADS;
use super::flat::Stripe;
use crate::ir::*;
use crate::lower::control::span;
use crate::lower::sweep::Job;
use crate::lower::{Lower, Place, Value, View, scalars};

/// The shared memory for each thread's elements. Large tiles make looking back rare.
const BYTES_PER_THREAD: usize = 128;
const MOST_PER_THREAD: usize = 23;
/// The statements, over all of a thread's elements, that are worth writing out.
const UNROLLED_STATEMENTS: usize = 300;

/// A tile publishes 32 bits in each status word, under one of these, so that a reader needs no fence.
const NOTHING: i64 = 0;
const OWN_TOTAL: i64 = 1;
const RUNNING_TOTAL: i64 = 2;

impl Lower<'_, '_> {
    pub(super) fn scan_on_device(&mut self, name: &str, job: Job) {
        let (operators, width) = (job.scan_operators(), self.atom(job.sweep.width));
        let (neutral, totals) = (self.neutral(operators), job.sweep.scan_totals().expect("it has a scan"));
        let room = (BYTES_PER_THREAD / self.operand_bytes(operators)).min(UNROLLED_STATEMENTS / job.sweep.body.size());
        // An odd count puts the threads of a warp in different banks.
        let count = ((room.clamp(1, MOST_PER_THREAD) - 1) | 1) as i64;
        let tiles = self.out.quot_up(width, THREADS * count);

        // A row for each tile, and one more that counts the tiles begun.
        let words = neutral.iter().map(|value| self.elem_of(value).bytes().div_ceil(4) as i64).sum::<i64>();
        let rows = self.out.add(tiles, 1);
        let status = self.allocate(Prim::I64, &[rows, words.into()]);
        let all = self.out.mul(rows, words);
        let flat = View::dense(&mut self.out, status.memory, &[all]);
        self.tabulate("clear", &flat, &Value::Scalar(NOTHING.into()));

        self.launch(name, tiles, THREADS, Place::Thread, |lower| {
            let thread = lower.thread();
            let elements = lower.allocate_like(Space::Shared, THREADS * count, &neutral);
            let carry = lower.allocate_like(Space::Shared, 1, &neutral);
            lower.forall(Level::Block, tiles, |lower, _| {
                let tile = lower.next_tile(&status, tiles);
                let (base, last) = (lower.out.mul(tile, THREADS * count), lower.out.sub(width, 1));
                lower.each(span(0, count), LoopHint::Unroll, |lower, round| {
                    let slot = lower.out.mul_add(round, THREADS, thread);
                    // What stands in past the end affects nothing before it.
                    let index = lower.out.add(base, slot);
                    let index = lower.out.min(index, last);
                    let inputs = lower.guarded(&neutral, |lower| lower.element(Job::reducing(&totals), index));
                    lower.write_rows(&elements, slot, &inputs);
                });
                lower.barrier();

                let first = lower.out.mul(thread, count);
                let pass = |lower: &mut Self, start: Vec<Value>, keep: bool| {
                    lower.count(span(0, count), LoopHint::Unroll, start, |lower, offset, total| {
                        let slot = lower.out.add(first, offset);
                        let next = lower.read_rows(&elements, slot);
                        let total = lower.combine_safely(operators, total, next);
                        lower.when(keep.into(), |lower| lower.write_rows(&elements, slot, &total));
                        total
                    })
                };
                let own = pass(lower, neutral.clone(), false);
                let (before, total) = lower.scan_block(operators, own);
                let warp = lower.warp();
                let first_warp = lower.out.equal(warp, 0);
                lower.when(first_warp, |lower| {
                    let prefix = lower.look_back(operators, &status, tile, total);
                    lower.in_first_thread(|lower| lower.write_rows(&carry, 0.into(), &prefix));
                });
                lower.barrier();
                let prefix = lower.read_rows(&carry, 0.into());
                let prefix = lower.combine_safely(operators, prefix, before);
                pass(lower, prefix, true);
                lower.barrier();

                // Computing the inputs again is cheaper than keeping all that the rest of the body may use.
                let stripe = Stripe { first: lower.out.add(base, thread), step: THREADS.into(), count, end: width };
                lower.guarded(&[], |lower| {
                    lower.run_stripe(job, stripe, Vec::new(), &|lower, index| {
                        let slot = lower.out.sub(index, base);
                        lower.read_rows(&elements, slot)
                    })
                });
            });
        });
    }

    /// Tiles go to blocks in the order that they ask, so a block only ever waits for one that is running.
    fn next_tile(&mut self, status: &View, tiles: Atom) -> Atom {
        let (ticket, counter) =
            (self.allocate_in(Space::Shared, Prim::I64, &[]), status.at(&mut self.out, &[tiles, 0.into()]));
        self.in_first_thread(|lower| {
            let op = Op::Atomic { op: AtomicOp::Add, memory: counter.memory, offset: counter.offset, value: 1.into() };
            let tile = lower.out.value(Type::I64, op);
            lower.write(&ticket, &Value::Scalar(tile.into()));
        });
        self.barrier();
        self.load(&ticket, Access::Plain)
    }

    /// Run by one warp. Publishes this tile's totals, and gives lane 0 the total of all earlier tiles.
    fn look_back(&mut self, operators: &[Operator], status: &View, tile: Atom, total: Vec<Value>) -> Vec<Value> {
        let (neutral, lane, window) = (self.neutral(operators), self.lane(), self.warp_width());
        self.publish(status, tile, OWN_TOTAL, &total);
        let start = [scalars([self.out.less(0, tile), tile]), neutral.clone()].concat();
        let mut state = self.repeat(0, start, |lower, mut state| {
            let (prefix, end) = (state.split_off(2), state[1].scalar());
            let start = lower.out.sub(end, window);
            let other = lower.out.add(start, lane);
            let exists = lower.out.at_most(0, other);
            let before_all = |_: &mut Self| [scalars([RUNNING_TOTAL.into()]), neutral.clone()].concat();
            let mut values = lower.branch(exists, |lower| lower.inspect(status, other, &neutral), before_all);
            let flag = values.remove(0).scalar();

            // Find the last lane with anything but its own total: twice its number, plus one if it has nothing yet.
            let (passes, waits) = (lower.out.equal(flag, OWN_TOTAL), lower.out.equal(flag, NOTHING));
            let waits = lower.out.cast(waits, Prim::I64);
            let key = lower.out.mul_add(lane, 2, waits);
            let key = lower.out.select(passes, -2, key);
            let key = scalars([lower.out.cast(key, Prim::I32)]);
            let stop = lower.doubling(key, |lower, distance, key| {
                let other = lower.shuffle(Shuffle::Xor, distance, &key);
                scalars([lower.out.max(key[0].scalar(), other[0].scalar())])
            });
            let stop = lower.out.cast(stop[0].scalar(), Prim::I64);
            let (odd, from) = (lower.out.and(stop, 1), lower.out.shr(stop, 1));
            let ready = lower.out.equal(odd, 0);
            let advance = |lower: &mut Self| {
                let counts = lower.out.at_most(from, lane);
                let values = lower.choose(counts, &values, &neutral);
                let sum = lower.reduce_warp(operators, values);
                [scalars([lower.out.less(stop, 0), start]), lower.combine_safely(operators, sum, prefix.clone())]
                    .concat()
            };
            lower.branch(ready, advance, |_| [state, prefix.clone()].concat())
        });
        let prefix = state.split_off(2);
        let running = self.combine_safely(operators, prefix.clone(), total);
        self.publish(status, tile, RUNNING_TOTAL, &running);
        prefix
    }

    fn publish(&mut self, status: &View, tile: Atom, flag: i64, values: &[Value]) {
        self.in_first_thread(|lower| {
            let mut word = 0;
            for value in values {
                let (elem, bits) = (lower.elem_of(value), lower.bits_of(value.scalar()));
                let bits = lower.out.cast(bits, Prim::I64);
                for half in 0..elem.bytes().div_ceil(4) as i64 {
                    let part = lower.out.shr(bits, 32 * half);
                    let part = lower.out.and(part, i64::from(u32::MAX));
                    let (packed, cell) =
                        (lower.out.or(part, flag << 32), status.at(&mut lower.out, &[tile, word.into()]));
                    lower.store(&cell, packed, true.into(), Access::Volatile);
                    word += 1;
                }
            }
        });
    }

    /// A tile's flag, then its values. Words that disagree are being replaced, and count as nothing.
    fn inspect(&mut self, status: &View, tile: Atom, like: &[Value]) -> Vec<Value> {
        let (mut flags, mut values) = (Vec::new(), Vec::new());
        for value in like {
            let (elem, mut bits) = (self.elem_of(value), Atom::from(0));
            for half in 0..elem.bytes().div_ceil(4) as i64 {
                let cell = status.at(&mut self.out, &[tile, (flags.len() as i64).into()]);
                let word = self.load(&cell, Access::Volatile);
                flags.push(self.out.shr(word, 32));
                let part = self.out.and(word, i64::from(u32::MAX));
                let part = self.out.shl(part, 32 * half);
                bits = self.out.or(bits, part);
            }
            let bits = self.out.cast(bits, if elem.is_float() { elem.unsigned() } else { elem });
            values.push(if elem.is_float() { self.out.scalar(ScalarOp::Bitcast(elem), &[bits]) } else { bits });
        }
        let agree: Vec<Atom> = flags.iter().map(|&flag| self.out.equal(flag, flags[0])).collect();
        let agree = self.out.all(agree);
        scalars(std::iter::once(self.out.select(agree, flags[0], NOTHING)).chain(values))
    }

    /// An integer or boolean as it is, and a float as its bits.
    pub(super) fn bits_of(&mut self, value: Atom) -> Atom {
        let elem = self.out.type_of(value).elem();
        if elem.is_float() { self.out.scalar(ScalarOp::Bitcast(elem.unsigned()), &[value]) } else { value }
    }
}
