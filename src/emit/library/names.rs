//! The C names of the API, spelt as Futhark spells them.

use std::fmt::Write;

use itertools::Itertools;
use md5::{Digest, Md5};
use rustc_hash::FxHashMap;

use super::Abi;

/// A longer name of a type is hashed, which also bounds the recursion that spells it.
const LONGEST_SPELT: usize = 1024;

/// The names given out, each with the last number that was added to it.
#[derive(Default)]
pub struct Names(FxHashMap<String, u32>);

impl Names {
    /// Different texts can have one spelling, as `f'` and `fzq` do. The later one then gets a number.
    pub fn claim(&mut self, wanted: String) -> String {
        let mut name = wanted.clone();
        while self.0.contains_key(&name) {
            let number = self.0.get_mut(&wanted).expect("it was the first to be taken");
            *number += 1;
            name = format!("{wanted}_{number}");
        }
        self.0.insert(name.clone(), 1);
        name
    }
}

pub fn entry(name: &str) -> String {
    if is_identifier(name) { name.to_owned() } else { z_encode(name) }
}

/// A field or variant, which may start with a digit.
pub fn member(name: &str) -> String {
    if name.chars().all(is_word_character) { name.to_owned() } else { z_encode(name) }
}

pub fn opaque(name: &str, abi: Abi) -> String {
    let mut rest = name;
    let spelt = (name.len() <= LONGEST_SPELT).then(|| spell(&mut rest, abi)).flatten();
    match spelt.filter(|spelt| rest.is_empty() && is_identifier(spelt)) {
        _ if name == "()" => "opaque_unit".to_owned(),
        Some(spelt) => format!("opaque_{spelt}"),
        None => format!("opaque_{}", hex::encode(Md5::digest(name))),
    }
}

/// Reads a type from the start of `rest`, if it is made of arrays, tuples and plain names.
fn spell(rest: &mut &str, abi: Abi) -> Option<String> {
    let eat = |rest: &mut &str, prefix| rest.strip_prefix(prefix).map(|after| *rest = after);
    let rank = std::iter::from_fn(|| eat(rest, "[]")).count();
    if rank > 0 {
        return Some(format!("arr{rank}d_{}", spell(rest, abi)?));
    }
    if eat(rest, "(").is_some() {
        let mut parts = Vec::new();
        while eat(rest, ")").is_none() {
            if !parts.is_empty() {
                eat(rest, ",")?;
                *rest = rest.trim_start();
            }
            parts.push(spell(rest, abi)?);
        }
        let is_unit = parts.is_empty() && abi == Abi::New;
        return Some(if is_unit { "unit".to_owned() } else { format!("tup{}_{}", parts.len(), parts.join("_")) });
    }
    let word;
    (word, *rest) = rest.split_at(rest.find(|c| !is_word_character(c) && c != '.').unwrap_or(rest.len()));
    let most_parts = if abi == Abi::New { 2 } else { 1 };
    (word.split('.').count() <= most_parts && !word.split('.').contains(&"")).then(|| word.replace('.', "_"))
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic()) && name.chars().all(is_word_character)
}

/// GHC's way to write any text as an identifier.
fn z_encode(text: &str) -> String {
    const ESCAPES: [(char, &str, &str); 2] =
        [('Z', "()[]:Z", "LRMNCZ"), ('z', "z&|^$=>#.<-!+'\\/*%", "zabcdeghilmnpqrstv")];
    let mut encoded = String::new();
    for (at, character) in text.char_indices() {
        let escape = ESCAPES.iter().find_map(|(mark, from, to)| Some((mark, &to[from.find(character)?..][..1])));
        match escape {
            Some((mark, letter)) => _ = write!(encoded, "{mark}{letter}"),
            None if is_word_character(character) && !(at == 0 && character.is_ascii_digit()) => encoded.push(character),
            None => {
                let code = format!("{:x}", u32::from(character));
                let zero = if code.starts_with(|first: char| first.is_ascii_digit()) { "" } else { "0" };
                _ = write!(encoded, "z{zero}{code}U");
            }
        }
    }
    encoded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_are_spelt_or_hashed() {
        for (name, old, new) in [
            ("point", "point", "point"),
            ("()", "unit", "unit"),
            ("[]()", "arr1d_tup0_", "arr1d_unit"),
            ("[][](i32, ([]u8, f16))", "arr2d_tup2_i32_tup2_arr1d_u8_f16", "arr2d_tup2_i32_tup2_arr1d_u8_f16"),
            ("a.b", "e32b629f658481c8aa169aa08acc0625", "a_b"),
            ("{x: f32, y: f32}", "5b8126def357ba47da6eec4c9ce2c015", "5b8126def357ba47da6eec4c9ce2c015"),
        ] {
            assert_eq!([Abi::Old, Abi::New].map(|abi| opaque(name, abi)), [old, new].map(|n| format!("opaque_{n}")));
        }
    }

    #[test]
    fn any_text_gets_a_name_of_its_own() {
        let mut names = Names::default();
        let claimed = ["fzq_2", "f'", "fzq", "1é z"].map(|name| names.claim(entry(name)));
        assert_eq!(claimed, ["fzq_2", "fzq", "fzq_3", "z31Uz0e9Uz20Uzz"]);
    }
}
