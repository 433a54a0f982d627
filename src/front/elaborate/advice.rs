//! Says how to mend the type errors that newcomers make most.

use strum::VariantNames;

use super::Elaborator;
use super::builtin::{ArrayFunction, General, Skeleton};
use super::value::{Ty, Value};
use crate::error::Error;
use crate::ir::Type;

/// Names this much alike, from 0 to 1, may be meant as one.
const ALIKE: f64 = 0.6;

/// Comparing names takes time quadratic in their length.
const LONGEST_NAME: usize = 64;

impl<'a> Elaborator<'a> {
    pub(super) fn unknown_name(&self, name: &str) -> Error {
        let advice = match name {
            "return" => Some("a block gives its last expression".into()),
            "break" | "continue" => Some("a loop ends only by its range or its condition".into()),
            "length" => Some("did you mean `len`?".into()),
            "range" => Some("did you mean `iota`?".into()),
            _ => self.similar_name(name).map(|similar| format!("did you mean `{similar}`?")),
        };
        self.error(format!("cannot find `{name}`{}", advice.map(|advice| format!("; {advice}")).unwrap_or_default()))
    }

    fn similar_name(&self, name: &str) -> Option<&str> {
        let locals = self.state.locals.all.iter().map(|local| local.name);
        let units =
            self.units[self.context.unit].imports.iter().copied().chain([self.context.unit, self.units.len() - 1]);
        let items = units.flat_map(|unit| self.namespaces[unit].keys().copied());
        let builtins = [General::VARIANTS, ArrayFunction::VARIANTS, Skeleton::VARIANTS].concat();
        let score = |known: &str| {
            let comparable = name.len().max(known.len()) <= LONGEST_NAME;
            if comparable { strsim::normalized_damerau_levenshtein(name, known) } else { 0.0 }
        };
        let visible = locals.filter(|known| score(known) >= ALIKE && self.local(known).is_some());
        let scored = visible.chain(items).chain(builtins).map(|known| (score(known), known));
        let best = scored.max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(b.1)));
        best.filter(|(score, _)| *score >= ALIKE).map(|(_, known)| known)
    }

    /// Ends the message about operands that a scalar operation does not take.
    pub(super) fn operand_advice(&self, operands: &[Value<'a>]) -> &'static str {
        let types: Vec<_> = operands.iter().map(|operand| self.type_of(operand)).collect();
        let is_scalar = |ty: &Ty| matches!(ty, Ty::Leaf(slot) if matches!(slot.ty, Type::Scalar(_)));
        match &types[..] {
            _ if types.iter().any(|ty| ty.rank() > 0) => "; it works on scalars, so use it with `map` or `reduce`",
            [a, b] if is_scalar(a) && is_scalar(b) && self.describe(a) != self.describe(b) => {
                "; convert one of them with `as`"
            }
            _ => "",
        }
    }
}
