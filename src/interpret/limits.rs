//! What stops a program that would take too much time, memory or stack.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use super::Settings;
use crate::error::{Code, Error, Result};

/// Address space only: a page costs nothing until recursion reaches it.
pub const STACK_BYTES: usize = 512 << 20;
/// Left for the work between one look at the stack and the next.
const STACK_MARGIN: usize = 4 << 20;
const STEPS_PER_CLOCK_READING: usize = 1 << 12;

#[derive(Debug)]
pub struct Limits {
    deadline: Option<Instant>,
    steps: Cell<usize>,
    memory_limit: usize,
    memory_used: Cell<usize>,
    stack_base: usize,
}

/// Bytes that count against the limit until this is dropped.
#[derive(Debug)]
pub struct Charge {
    limits: Rc<Limits>,
    bytes: usize,
}

impl Limits {
    /// Must be called near the base of the thread that interprets.
    pub fn new(settings: &Settings) -> Rc<Self> {
        let Settings { deadline, memory_limit, .. } = *settings;
        Rc::new(Self { deadline, steps: 0.into(), memory_limit, memory_used: 0.into(), stack_base: stack_position() })
    }

    /// Accounts for some work, in units of about a statement.
    pub fn spend(&self, steps: usize) -> Result<()> {
        self.steps.set(self.steps.get() + steps);
        if self.steps.get() >= STEPS_PER_CLOCK_READING {
            self.steps.set(0);
            if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Err(Error::new(Code::Timeout, "the call did not finish in time"));
            }
        }
        Ok(())
    }

    /// Counting calls is not enough, since each may nest any number of blocks.
    pub fn check_stack(&self) -> Result<()> {
        if self.stack_base.abs_diff(stack_position()) > STACK_BYTES - STACK_MARGIN {
            return Err(Error::new(Code::LimitExceeded, "calls nest too deeply for the interpreter's stack"));
        }
        Ok(())
    }

    pub fn charge(self: &Rc<Self>, bytes: usize) -> Result<Charge> {
        let (used, limit) = (self.memory_used.get(), self.memory_limit);
        if bytes > limit - used {
            let message = format!("cannot allocate {bytes} bytes: {used} of the interpreter's {limit} are in use");
            return Err(Error::new(Code::OutOfMemory, message));
        }
        self.spend(bytes / 64)?;
        self.memory_used.set(used + bytes);
        Ok(Charge { limits: self.clone(), bytes })
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.limits.memory_used.update(|used| used - self.bytes);
    }
}

fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

/// As `vec![value; count]`, but an error in place of an abort.
pub fn filled<T: Clone>(value: T, count: usize) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    vector.try_reserve_exact(count).map_err(|error| Error::new(Code::OutOfMemory, error.to_string()))?;
    vector.resize(count, value);
    Ok(vector)
}
