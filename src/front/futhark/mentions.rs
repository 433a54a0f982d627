//! Older Futhark prints no place for a skeleton or a loop. If only one line of the source names something that could
//! have given it, that line is its place.

use itertools::Itertools;

use super::syntax::{Expression, Place, SoacForm};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Construct {
    Map,
    Reduce,
    Scan,
    Scatter,
    Histogram,
    Loop,
}

#[derive(Default)]
pub struct Mentions(Vec<(Construct, Place)>);

impl Mentions {
    pub fn new(source: &str) -> Self {
        let mut mentions = Vec::new();
        for (word, place) in words(source) {
            // Any construct may then come from code that is not in this text.
            if matches!(word, "import" | "jvp" | "jvp2" | "vjp" | "vjp2") {
                return Self::default();
            }
            mentions.extend(constructs(word).iter().map(|&construct| (construct, place)));
        }
        let on_one_line = |(construct, uses): (_, Vec<Place>)| {
            let (first, last) = (uses.first()?, uses.last()?);
            (first.line == last.line).then_some((construct, Place { end_column: last.end_column, ..*first }))
        };
        Self(mentions.into_iter().into_group_map().into_iter().filter_map(on_one_line).collect())
    }

    pub fn place(&self, expression: &Expression) -> Option<Place> {
        let construct = match expression {
            Expression::Loop { .. } => Construct::Loop,
            Expression::Soac(soac) => match &soac.form {
                SoacForm::Screma { scans, .. } if !scans.is_empty() => Construct::Scan,
                SoacForm::Screma { reductions, .. } if !reductions.is_empty() => Construct::Reduce,
                SoacForm::Screma { .. } => Construct::Map,
                SoacForm::Scatter(into) if into.iter().any(|into| into.operator.is_some()) => Construct::Histogram,
                SoacForm::Scatter(_) => Construct::Scatter,
                SoacForm::Stream(_) | SoacForm::FlatMap => return None,
            },
            _ => return None,
        };
        self.0.iter().find(|(known, _)| *known == construct).map(|&(_, place)| place)
    }
}

/// What a keyword, or a function of Futhark's prelude, is made of.
fn constructs(word: &str) -> &'static [Construct] {
    use Construct::*;
    match word {
        "map" | "map1" | "map2" | "map3" | "map4" | "map5" | "rotate" => &[Map],
        "tabulate" | "tabulate_2d" | "tabulate_3d" => &[Map],
        "reduce" | "reduce_comm" | "sum" | "product" | "maximum" | "minimum" | "all" | "any" | "and" | "or" => {
            &[Reduce]
        }
        "scan" => &[Scan],
        "filter" | "partition" | "partition2" => &[Scan, Scatter],
        "scatter" | "scatter_2d" | "scatter_3d" | "spread" => &[Scatter],
        "hist" | "reduce_by_index" | "reduce_by_index_2d" | "reduce_by_index_3d" => &[Histogram],
        "loop" | "foldl" | "foldr" | "iterate" | "iterate_until" | "iterate_while" => &[Loop],
        _ => &[],
    }
}

/// The names outside comments.
fn words(source: &str) -> impl Iterator<Item = (&str, Place)> {
    source.lines().zip(1..).flat_map(|(text, line)| {
        let code = text.split_once("--").map_or(text, |(code, _)| code);
        code.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '\'').scan(1, move |next, word| {
            let column = *next;
            *next += word.chars().count() as u32 + 1;
            Some((word, Place { line, column, end_column: *next - 2 }))
        })
    })
}
