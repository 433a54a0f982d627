//! Lets a block of a scan learn its prefix from the blocks before it, while they run.

use crate::ir::*;
use crate::lower::{Lower, Value, View, scalars};

/// A tile publishes 32 bits in each status word, under one of these, so that a reader needs no fence.
const NOTHING: i64 = 0;
const OWN_TOTAL: i64 = 1;
const RUNNING_TOTAL: i64 = 2;

impl Lower<'_, '_> {
    /// A row of status words for each tile, and one more that counts the tiles begun.
    pub(super) fn new_status(&mut self, tiles: Atom, like: &[Value]) -> View {
        let words = like.iter().map(|value| self.elem_of(value).bytes().div_ceil(4) as i64).sum::<i64>();
        let rows = self.out.add(tiles, 1);
        let all = self.out.mul(rows, words);
        let flat = self.allocate(Prim::I64, &[all]);
        self.tabulate("clear", &flat, &Value::Scalar(NOTHING.into()));
        View::dense(&mut self.out, flat.memory, &[rows, words.into()])
    }

    /// Gives every thread the total of all earlier tiles.
    pub(super) fn prefix_of_tile(
        &mut self,
        operators: &[Operator],
        status: &View,
        tile: Atom,
        total: Vec<Value>,
    ) -> Vec<Value> {
        let (carry, warp) = (self.allocate_like(Space::Shared, 1, &total), self.warp());
        let first_warp = self.out.equal(warp, 0);
        self.when(first_warp, |lower| {
            let prefix = lower.look_back(operators, status, tile, total);
            lower.in_first_thread(|lower| lower.write_rows(&carry, 0.into(), &prefix));
        });
        self.barrier();
        self.read_rows(&carry, 0.into())
    }

    /// Tiles go to blocks in the order that they ask, so a block only ever waits for one that is running.
    pub(super) fn next_tile(&mut self, status: &View, tiles: Atom) -> Atom {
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
