//! Where each value of a JSON document lies, so that a span can be turned into a path.
//!
//! serde_json tells no positions, but it lends strings straight from the document, and their addresses tell. An object
//! is at its first key. A number, or a string with escapes, has no position, and errors name the node around it.

use std::borrow::Cow;
use std::fmt::{self, Write};

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use crate::front::syntax::{NESTING_LIMIT, Span};

/// How deeply objects and arrays can nest. One level of the tree takes several.
const DEPTH_LIMIT: usize = 5 * NESTING_LIMIT;

#[derive(Debug, Default)]
pub struct Outline {
    /// For each value but the root, the step that leads to the value around it, and the step from there.
    steps: Vec<(Option<u32>, Step)>,
    /// The offset of each string, in order, and the step to the value that it is, or is a key of.
    strings: Vec<(u32, Option<u32>)>,
    keys: IndexSet<Box<str>, FxBuildHasher>,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Key(u32),
    Index(u32),
}

/// A key, lent from the document if it can be.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Key<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Where a string lies, with its quotes, if it is part of the document that has these addresses.
pub fn span_in(document: (usize, usize), string: &str) -> Option<Span> {
    let start = string.as_ptr().addr().checked_sub(document.0 + 1).filter(|&start| start < document.1)?;
    Some(Span { start: start as u32, end: (start + string.len() + 2) as u32 })
}

impl Outline {
    pub fn of(text: &str) -> serde_json::Result<Self> {
        let mut outline = Self::default();
        let mut deserializer = super::deserializer(text);
        let document = (text.as_ptr().addr(), text.len());
        Walk { outline: &mut outline, document, step: None, depth: 0 }.deserialize(&mut deserializer)?;
        deserializer.end()?;
        Ok(outline)
    }

    /// The path of the value at an offset, such as `items[0].function.body`.
    pub fn path(&self, offset: u32) -> String {
        let last =
            self.strings.get(self.strings.partition_point(|&(start, _)| start < offset)).and_then(|found| found.1);
        let steps: Vec<_> = std::iter::successors(last, |&step| self.steps[step as usize].0).collect();
        let mut path = String::new();
        for step in steps.into_iter().rev() {
            match self.steps[step as usize].1 {
                Step::Key(key) => path.extend([if path.is_empty() { "" } else { "." }, &self.keys[key as usize]]),
                Step::Index(index) => _ = write!(path, "[{index}]"),
            }
        }
        path
    }
}

struct Walk<'a> {
    outline: &'a mut Outline,
    document: (usize, usize),
    step: Option<u32>,
    depth: usize,
}

impl Walk<'_> {
    fn child(&mut self, step: Step) -> Walk<'_> {
        self.outline.steps.push((self.step, step));
        let step = Some(self.outline.steps.len() as u32 - 1);
        Walk { outline: self.outline, document: self.document, step, depth: self.depth + 1 }
    }

    fn note(&mut self, string: &str) {
        self.outline.strings.extend(span_in(self.document, string).map(|span| (span.start, self.step)));
    }
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.depth > DEPTH_LIMIT {
            return Err(de::Error::custom(format!("this nests more than {DEPTH_LIMIT} objects and arrays deep")));
        }
        deserializer.deserialize_any(self)
    }
}

macro_rules! ignore {
    ($($method:ident($($ty:ty)?)),*) => { $(fn $method<E>(self $(, _: $ty)?) -> Result<(), E> { Ok(()) })* };
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    ignore!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E>(mut self, string: &str) -> Result<(), E> {
        self.note(string);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut elements: A) -> Result<(), A::Error> {
        let mut index = 0;
        while elements.next_element_seed(self.child(Step::Index(index)))?.is_some() {
            index += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        while let Some(Key(key)) = entries.next_key()? {
            self.note(&key);
            let keys = &mut self.outline.keys;
            let key = keys.get_index_of(&*key).unwrap_or_else(|| keys.insert_full(key.into()).0);
            entries.next_value_seed(self.child(Step::Key(key as u32)))?;
        }
        Ok(())
    }
}
