//! Prints `kenaz_program`, through which the runtime knows a unit.

use itertools::Itertools;

use super::Unit;
use super::function::function_name;
use super::syntax::string;
use crate::ir::*;
use crate::location::Origin;

pub(super) fn table(unit: &Unit) -> String {
    let program = unit.program;
    let entries = program.entries.iter().map(|Entry { signature: Signature { name, params, results }, function }| {
        let run = function_name(program, *function);
        format!(
            "{{{}, {run}_entry, {}, {}, {}, {}}}",
            string(name),
            params.len(),
            results.len(),
            ports(program, params),
            ports(program, results)
        )
    });
    let sites = unit.sites.iter().filter(|_| unit.options.standalone).map(backtrace);
    let fields = [
        string(&unit.options.target.to_string()),
        program.entries.len().to_string(),
        unit.kernels.len().to_string(),
        unit.tunables.len().to_string(),
        program.functions.iter().filter(|function| function.constant).count().to_string(),
        array("kz_entry", entries),
        array("kz_kernel", unit.kernels.iter().cloned()),
        array("char *const", unit.tunables.iter().map(|name| string(name))),
        array("kz_check", unit.checks.iter().cloned()),
        array("char *const", sites),
    ];
    format!("\nconst kz_program kenaz_program = {{\n  {}\n}};\n", fields.join(",\n  "))
}

fn ports(program: &Program, ports: &[Port]) -> String {
    array(
        "kz_port",
        ports.iter().map(|Port { ty, unique, .. }| {
            let components = ty.components(&program.opaque_types).unwrap_or_default();
            let described =
                components.iter().map(|ValueType { elem, rank }| format!("{{KZ_{elem}, {rank}}}").to_uppercase());
            let [opaque, unique] = [matches!(ty, PortType::Opaque(_)), *unique].map(u8::from);
            format!(
                "{{{}, {opaque}, {unique}, {}, {}}}",
                string(&ty.to_string()),
                components.len(),
                array("kz_component", described)
            )
        }),
    )
}

fn backtrace(origin: &Origin) -> String {
    string(&origin.iter().flat_map(|location| location.frames()).join("\n"))
}

/// A pointer to the items. C has no empty array.
fn array(ty: &str, mut items: impl Iterator<Item = String>) -> String {
    let items = items.join(", ");
    if items.is_empty() { "0".to_owned() } else { format!("(const {ty}[]){{{items}}}") }
}
