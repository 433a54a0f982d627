//! Flat blocks of scalars, which hold the elements of arrays too.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use super::broken;
use super::limits::{Charge, Limits, filled};
use crate::error::{Code, Error, Result};
use crate::ir::{Prim, Scalar};

/// Fills new memory, so that a program that relies on zeros there gives a wrong result.
const UNWRITTEN: u8 = 0xa5;

#[derive(Debug)]
pub struct Memory {
    pub elem: Prim,
    pub count: i64,
    bytes: RefCell<Vec<u8>>,
    charge: RefCell<Option<Charge>>,
    /// The count that the program keeps. `None` for memory that is not counted.
    references: Cell<Option<usize>>,
}

impl Memory {
    pub fn new(elem: Prim, count: i64, limits: &Rc<Limits>) -> Result<Rc<Self>> {
        let bytes = usize::try_from(count).ok().and_then(|count| count.checked_mul(elem.bytes()));
        let bytes = bytes.ok_or_else(|| Error::new(Code::OutOfMemory, format!("cannot allocate {count} of {elem}")))?;
        let charge = limits.charge(bytes)?;
        Ok(Self::holding(elem, filled(UNWRITTEN, bytes)?, charge))
    }

    pub fn holding(elem: Prim, bytes: Vec<u8>, charge: Charge) -> Rc<Self> {
        let count = (bytes.len() / elem.bytes()) as i64;
        Rc::new(Self { elem, count, bytes: bytes.into(), charge: Some(charge).into(), references: None.into() })
    }

    pub fn load(&self, offset: i64) -> Result<Scalar> {
        Ok(Scalar::from_le_bytes(self.elem, &self.bytes.borrow()[self.span(offset, 1)?]))
    }

    pub fn store(&self, offset: i64, value: Scalar) -> Result<()> {
        self.bytes.borrow_mut()[self.span(offset, 1)?]
            .copy_from_slice(&value.bits().to_le_bytes()[..self.elem.bytes()]);
        Ok(())
    }

    pub fn copy_from(&self, offset: i64, from: &Memory, from_offset: i64, count: i64) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let (target, source) = (self.span(offset, count)?, from.span(from_offset, count)?);
        if !std::ptr::eq(self, from) {
            self.bytes.borrow_mut()[target].copy_from_slice(&from.bytes.borrow()[source]);
        } else if (offset - from_offset).abs() >= count {
            self.bytes.borrow_mut().copy_within(source, target.start);
        } else {
            let message = format!("{count} elements at {from_offset} overlap their copy at {offset}");
            return Err(broken(Code::IndexOutOfBounds, message));
        }
        Ok(())
    }

    /// The bytes of some elements, if they exist.
    pub fn span(&self, offset: i64, count: i64) -> Result<Range<usize>> {
        self.check_live()?;
        if offset < 0 || count < 0 || count > self.count - offset {
            let message = format!("offset {offset}, count {count} is outside memory of {} elements", self.count);
            return Err(broken(Code::IndexOutOfBounds, message));
        }
        Ok(offset as usize * self.elem.bytes()..(offset + count) as usize * self.elem.bytes())
    }

    fn check_live(&self) -> Result<()> {
        match self.references.get() {
            Some(0) => Err(broken(Code::Crashed, "memory is used after its last reference was released")),
            _ => Ok(()),
        }
    }

    /// Gives new memory its first reference.
    pub fn start_counting(&self) {
        self.references.set(Some(1));
    }

    pub fn references(&self) -> usize {
        self.references.get().unwrap_or(0)
    }

    pub fn retain(&self) -> Result<()> {
        self.check_live()?;
        self.references.update(|references| references.map(|count| count + 1));
        Ok(())
    }

    pub fn release(&self) -> Result<()> {
        self.check_live()?;
        self.references.update(|references| references.map(|count| count - 1));
        if self.references.get() == Some(0) {
            self.bytes.take();
            self.charge.take();
        }
        Ok(())
    }
}
