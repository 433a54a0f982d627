//! Prints `kenaz_program`, through which the runtime knows a unit.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use itertools::Itertools;

use super::Unit;
use super::function::function_name;
use super::syntax::string;
use crate::front::futhark::Remarks;
use crate::ir::*;
use crate::location::Origin;

const FORM_H: &str = include_str!("../../rts/form.h");

pub(super) fn table(unit: &Unit) -> String {
    let program = unit.program;
    // The loader of a unit that does not stand alone keeps the sites and types itself.
    let standalone = unit.options.standalone;
    let types = Types {
        declared: &program.opaque_types,
        described: program.opaque_types.iter().filter(|_| standalone).map(|ty| ty.name.as_str()).collect(),
    };
    let entries = program.entries.iter().map(|Entry { signature: Signature { name, params, results }, function }| {
        let ports = |ports: &[Port]| array("kz_port", ports.iter().map(|port| types.port(&port.ty, port.unique)));
        let tunables = if standalone { tunables_read_by(unit, *function) } else { BTreeSet::new() };
        let end = (!tunables.is_empty()).then(|| "-1".to_owned());
        format!(
            "{{{}, {}_entry, {}, {}, {}, {}, {}}}",
            string(name),
            function_name(program, *function),
            params.len(),
            results.len(),
            ports(params),
            ports(results),
            array("int", tunables.iter().map(usize::to_string).chain(end))
        )
    });
    let thresholds = (0..unit.tunables.len()).map(|index| u8::from(unit.thresholds.contains(&index)).to_string());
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
        array("char *const", unit.sites.iter().filter(|_| standalone).map(backtrace)),
        array("unsigned char", thresholds),
        if types.described.is_empty() { "0" } else { "kz_types" }.to_owned(),
    ];
    format!("{}\nconst kz_program kenaz_program = {{\n  {}\n}};\n", types.definitions(), fields.join(",\n  "))
}

pub(super) fn tunables_by_entry(unit: &Unit) -> Vec<Vec<String>> {
    let names =
        |entry: &Entry| tunables_read_by(unit, entry.function).iter().map(|&at| unit.tunables[at].clone()).collect();
    unit.program.entries.iter().map(names).collect()
}

/// The optional definitions that `rts/server.h` declares.
pub fn remarks(entries: &[Signature], remarks: &Remarks) -> String {
    let mut text = String::new();
    if !remarks.notes.is_empty() && !remarks.list_results {
        text += "const int kenaz_packs_results = 1;\n";
    }
    if remarks.notes.values().any(|notes| !notes.attributes.is_empty()) {
        let attributes = entries.iter().map(|entry| remarks.notes.get(&entry.name).map(|notes| &notes.attributes));
        let mut lines = attributes.map(|all| string(&all.into_iter().flatten().map(|one| format!("{one}\n")).join("")));
        text += &format!("const char *const kenaz_attributes[] = {{{}}};\n", lines.join(", "));
    }
    text
}

/// The positions of the tunables in a function and in all that it may call.
fn tunables_read_by(unit: &Unit, function: FunctionId) -> BTreeSet<usize> {
    let (mut found, mut reached, mut next) = (BTreeSet::new(), IndexSet::from([function]), 0);
    while let Some(function) = reached.get_index(next).filter(|_| found.len() < unit.tunables.len()) {
        let body = &unit.program.functions[function.0 as usize].body;
        body.each_statement(&mut |statement| {
            if let Op::Tunable { name, .. } | Op::Threshold { name, .. } = &statement.op {
                found.extend(unit.tunables.get_index_of(name));
            }
        });
        reached.extend(body.callees());
        next += 1;
    }
    found
}

struct Types<'a> {
    declared: &'a [OpaqueType],
    /// The names of those in `kz_types`: all or none.
    described: IndexSet<&'a str>,
}

impl Types<'_> {
    fn definitions(&self) -> String {
        let count = self.described.len();
        if count == 0 {
            return String::new();
        }
        let forms = self.declared.iter().map(|ty| self.form(&ty.form)).join(",\n  ");
        let types = self.declared.iter().map(|ty| self.port(&PortType::Opaque(ty.name.clone()), false)).join(",\n  ");
        format!(
            "\n{FORM_H}\nstatic const kz_form kz_forms[{count}];\n\
             static const kz_port kz_types[] = {{\n  {types},\n  {{0}}\n}};\n\
             static const kz_form kz_forms[{count}] = {{\n  {forms}\n}};\n"
        )
    }

    fn position(&self, ty: &PortType) -> Option<usize> {
        match ty {
            PortType::Plain(_) => None,
            PortType::Opaque(name) => self.described.get_index_of(name.as_str()),
        }
    }

    fn port(&self, ty: &PortType, unique: bool) -> String {
        let position = self.position(ty);
        let components = ty.components(&self.declared[position.unwrap_or(0)..]).unwrap_or_default();
        let described =
            components.iter().map(|ValueType { elem, rank }| format!("{{KZ_{elem}, {rank}}}").to_uppercase());
        let [opaque, unique] = [matches!(ty, PortType::Opaque(_)), unique].map(u8::from);
        let form = position.filter(|&position| self.declared[position].form != OpaqueForm::Abstract);
        format!(
            "{{{}, {opaque}, {unique}, {}, {}, {}}}",
            string(&ty.to_string()),
            components.len(),
            array("kz_component", described),
            form.map_or("0".to_owned(), |position| format!("&kz_forms[{position}]"))
        )
    }

    fn pointer(&self, ty: &PortType) -> String {
        match self.position(ty) {
            Some(position) => format!("&kz_types[{position}]"),
            None => format!("&(const kz_port){}", self.port(ty, false)),
        }
    }

    fn form(&self, form: &OpaqueForm) -> String {
        match form {
            OpaqueForm::Abstract => "{0}".to_owned(),
            OpaqueForm::Record { fields } => format!("{{KZ_RECORD, {}, 0, 0, 0, 0}}", self.fields(fields)),
            OpaqueForm::Sum { variants } => {
                let described = array("kz_variant", variants.iter().map(|variant| self.variant(variant)));
                format!("{{KZ_SUM, 0, 0, {}, {described}, 0, 0}}", variants.len())
            }
            OpaqueForm::Array { rank, elem, fields } => {
                let elem = self.pointer(&PortType::Opaque(elem.clone()));
                format!("{{KZ_ARRAY, {}, 0, 0, {rank}, {elem}}}", self.fields(fields))
            }
        }
    }

    fn fields(&self, fields: &[Field]) -> String {
        let members = fields.iter().map(|Field { name, ty }| format!("{{{}, {}, 0}}", string(name), self.pointer(ty)));
        format!("{}, {}", fields.len(), array("kz_member", members))
    }

    fn variant(&self, Variant { name, payload }: &Variant) -> String {
        let members = payload.iter().map(|Payload { ty, components }| {
            format!("{{\"\", {}, {}}}", self.pointer(ty), array("int", components.iter().map(usize::to_string)))
        });
        format!("{{{}, {}, {}}}", string(name), payload.len(), array("kz_member", members))
    }
}

fn backtrace(origin: &Origin) -> String {
    string(&origin.iter().flat_map(|location| location.frames()).join("\n"))
}

/// A pointer to the items. C has no empty array.
fn array(ty: &str, mut items: impl Iterator<Item = String>) -> String {
    let items = items.join(", ");
    if items.is_empty() { "0".to_owned() } else { format!("(const {ty}[]){{{items}}}") }
}
