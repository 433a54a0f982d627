//! The typed functions of the API. Each is declared, defined and entered in the manifest in one step, so that the three
//! agree.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};

use super::Abi;
use super::names::{self, Names};
use crate::front::futhark::Notes;
use crate::ir::*;
use crate::target::Target;

pub struct Api<'a> {
    program: &'a Program,
    target: Target,
    abi: Abi,
    names: Names,
    /// By the type's name.
    arrays: BTreeMap<String, (ValueType, Handle)>,
    opaques: BTreeMap<&'a str, Handle>,
    pub structs: String,
    pub prototypes: String,
    pub definitions: String,
}

/// A type that callers hold by pointer.
#[derive(Clone)]
struct Handle {
    /// As the `i32_1d` of `struct futhark_i32_1d`.
    stem: String,
    /// The address of its `kz_port`.
    port: String,
}

impl Handle {
    fn pointer(&self) -> String {
        format!("struct futhark_{} *", self.stem)
    }
}

/// Parameters that a wrapper passes on as one argument.
struct Group {
    declarations: Vec<String>,
    argument: String,
}

impl Group {
    fn one(ty: &str, name: &str) -> Self {
        Self { declarations: vec![declare(ty, name)], argument: name.to_owned() }
    }

    fn fixed(argument: impl ToString) -> Self {
        Self { declarations: Vec::new(), argument: argument.to_string() }
    }

    /// Takes each parameter's declaration and its item in an array of `ty`.
    fn array(ty: &str, params: impl Iterator<Item = (String, String)>) -> Self {
        let (declarations, items): (Vec<_>, Vec<_>) = params.unzip();
        let argument = if items.is_empty() { "NULL".to_owned() } else { format!("({ty}[]){{{}}}", items.join(", ")) };
        Self { declarations, argument }
    }

    fn sizes(stem: &str, rank: u8) -> Self {
        Self::array("int64_t", (0..rank).map(|axis| (format!("int64_t {stem}{axis}"), format!("{stem}{axis}"))))
    }
}

impl<'a> Api<'a> {
    pub fn new(program: &'a Program, target: Target, abi: Abi) -> Self {
        let mut tags = Names::default();
        let opaques = program.opaque_types.iter().enumerate().map(|(at, ty)| {
            let stem = tags.claim(names::opaque(&ty.name, abi));
            (ty.name.as_str(), Handle { stem, port: format!("&kenaz_program.types[{at}]") })
        });
        let ports =
            program.entries.iter().flat_map(|entry| entry.signature.params.iter().chain(&entry.signature.results));
        let mentioned = ports.map(|port| &port.ty).chain(program.opaque_types.iter().flat_map(|ty| members(&ty.form)));
        let arrays = mentioned.filter_map(|ty| match *ty {
            PortType::Plain(array @ ValueType { elem, rank: rank @ 1.. }) => {
                let stem = format!("{elem}_{rank}d");
                Some((array.to_string(), (array, Handle { port: format!("&kz_type_{stem}"), stem })))
            }
            _ => None,
        });
        let (arrays, opaques): (BTreeMap<_, _>, BTreeMap<_, _>) = (arrays.collect(), opaques.collect());
        let handles = arrays.values().map(|(_, handle)| handle).chain(opaques.values());
        let structs = handles.map(|handle| format!("struct futhark_{};\n", handle.stem)).join("");
        let (names, prototypes, definitions) = Default::default();
        Self { program, target, abi, names, arrays, opaques, structs, prototypes, definitions }
    }

    pub fn types(&mut self) -> Map<String, Value> {
        let mut described = Map::new();
        for (name, (ty, handle)) in self.arrays.clone() {
            described.insert(name, self.array(ty, &handle));
        }
        for ty in &self.program.opaque_types {
            described.insert(self.type_name(&PortType::Opaque(ty.name.clone())), self.opaque(ty));
        }
        described
    }

    /// `tunables` has the names of those that each entry point reads.
    pub fn entries(
        &mut self,
        entries: &[Entry],
        tunables: &[Vec<String>],
        notes: &FxHashMap<String, Notes>,
    ) -> Map<String, Value> {
        self.prototypes.push('\n');
        let mut described = Map::new();
        for (number, (Entry { signature, .. }, tunables)) in entries.iter().zip(tunables).enumerate() {
            let Signature { name, params, results, .. } = signature;
            let groups = [
                Group::fixed(number),
                self.outputs("out", results.iter().map(|port| &port.ty)),
                self.inputs("in", params.iter().map(|port| &port.ty)),
            ];
            let function = self.wrap("int", format!("entry_{}", names::entry(name)), "call", groups);
            let inputs = params
                .iter()
                .map(|Port { name, ty, unique }| json!({"name": name, "type": self.type_name(ty), "unique": unique}));
            let mut outputs =
                results.iter().map(|port| json!({"type": self.type_name(&port.ty), "unique": port.unique}));
            let mut entry = json!({"cfun": function, "inputs": inputs.collect_vec(), "tuning_params": tunables});
            match self.abi {
                Abi::Old => entry["outputs"] = outputs.collect(),
                Abi::New => {
                    let Notes { attributes, documentation } = notes.get(name).cloned().unwrap_or_default();
                    entry["output"] = outputs.next().into();
                    entry["attributes"] = attributes.into();
                    if let Some(text) = documentation {
                        entry["doc"] = text.into();
                    }
                }
            }
            described.insert(name.clone(), entry);
        }
        described
    }

    fn array(&mut self, ty @ ValueType { elem, rank }: ValueType, handle: &Handle) -> Value {
        self.prototypes.push('\n');
        self.definitions += &format!(
            "\nstatic const kz_port kz_type_{} = {{.type = \"{ty}\", .component_count = 1, .components = &(const kz_component){{KZ_{}, {rank}}}}};\n",
            handle.stem,
            elem.to_string().to_uppercase()
        );
        let (own, scalars) = (handle.pointer(), format!("{} *", scalar(elem)));
        let (array, dims) = (|| Group::one(&own, "arr"), || Group::sizes("dim", rank));
        let (raw, to_raw) = match self.target {
            Target::Cuda => ("CUdeviceptr", "(void *)(uintptr_t)data"),
            Target::Opencl => ("cl_mem", "data"),
            _ => ("unsigned char *", "data"),
        };
        let raw_data = Group { argument: to_raw.to_owned(), ..Group::one(raw, "data") };
        let ops = json!({
            "new": self.operation(&own, "new", handle, [Group::one(&format!("const {scalars}"), "data"), dims()]),
            "new_raw": self.operation(&own, "new_raw", handle, [raw_data, dims()]),
            "free": self.operation("int", "free", handle, [array()]),
            "values": self.operation("int", "values", handle, [array(), Group::one(&scalars, "data")]),
            "index": self.operation("int", "index", handle, [Group::one(&scalars, "out"), array(), Group::sizes("i", rank)]),
            "values_raw": self.operation(raw, "values_raw", handle, [array()]),
            "shape": self.operation("const int64_t *", "shape", handle, [array()]),
        });
        json!({"kind": "array", "ctype": own, "elemtype": elem.to_string(), "rank": rank, "ops": ops})
    }

    fn opaque(&mut self, ty: &OpaqueType) -> Value {
        self.prototypes.push('\n');
        let handle = &self.opaques[&*ty.name].clone();
        let store = [borrowed(handle), Group::one("void **", "p"), Group::one("size_t *", "n")];
        let ops = json!({
            "free": self.operation("int", "free", handle, [Group::one(&handle.pointer(), "obj")]),
            "store": self.operation("int", "store", handle, store),
            "restore": self.operation(&handle.pointer(), "restore", handle, [Group::one("const void *", "p")]),
        });
        let mut described = json!({"kind": "opaque", "ctype": handle.pointer(), "ops": ops});
        match &ty.form {
            OpaqueForm::Abstract => {}
            OpaqueForm::Record { fields } => described["record"] = self.record(handle, "new", fields),
            OpaqueForm::Sum { variants } => described["sum"] = self.sum(handle, variants),
            OpaqueForm::Array { rank, elem, fields } => {
                let key = if fields.is_empty() { "opaque_array" } else { "record_array" };
                described[key] = self.opaque_array(handle, *rank, elem, fields);
            }
        }
        described
    }

    /// `verb` names the function that puts the fields together.
    fn record(&mut self, handle: &Handle, verb: &str, fields: &[Field]) -> Value {
        let (stem, port) = (&handle.stem, || Group::fixed(&handle.port));
        let mut described = Vec::new();
        for (at, Field { name, ty }) in fields.iter().enumerate() {
            let groups = [port(), Group::fixed(at), output(&self.c_type(ty)), borrowed(handle)];
            let project = self.wrap("int", format!("project_{stem}_{}", names::member(name)), "project", groups);
            described.push(json!({"name": name, "type": self.type_name(ty), "project": project}));
        }
        let groups = [port(), output(&handle.pointer()), self.inputs("f", fields.iter().map(|field| &field.ty))];
        json!({"fields": described, verb: self.wrap("int", format!("{verb}_{stem}"), "of_fields", groups)})
    }

    fn sum(&mut self, handle: &Handle, variants: &[Variant]) -> Value {
        let mut described = Vec::new();
        for (at, Variant { name, payload }) in variants.iter().enumerate() {
            let (stem, types) =
                (format!("{}_{}", handle.stem, names::member(name)), payload.iter().map(|each| &each.ty));
            let chosen = || Group::fixed(format!("{}, {at}", handle.port));
            let construct = [chosen(), output(&handle.pointer()), self.inputs("v", types.clone())];
            let destruct = [chosen(), self.outputs("v", types.clone()), borrowed(handle)];
            described.push(json!({
                "name": name,
                "payload": types.map(|ty| self.type_name(ty)).collect_vec(),
                "construct": self.wrap("int", format!("new_{stem}"), "construct", construct),
                "destruct": self.wrap("int", format!("destruct_{stem}"), "destruct", destruct),
            }));
        }
        json!({"variants": described, "variant": self.operation("int", "variant", handle, [borrowed(handle)])})
    }

    fn opaque_array(&mut self, handle: &Handle, rank: u8, elem: &str, fields: &[Field]) -> Value {
        let mut described = if fields.is_empty() { json!({}) } else { self.record(handle, "zip", fields) };
        let (own, element) = (handle.pointer(), self.opaques[elem].pointer());
        let (array, indices) = (|| Group::one(&own, "arr"), || Group::sizes("i", rank));
        described["rank"] = rank.into();
        described["elemtype"] = self.type_name(&PortType::Opaque(elem.to_owned())).into();
        described["index"] = self.operation("int", "index", handle, [output(&element), array(), indices()]).into();
        described["shape"] = self.operation("const int64_t *", "shape", handle, [array()]).into();
        if self.abi == Abi::New {
            let elements = Group::one(&format!("{element}*"), "elems");
            let groups = [Group::fixed(&handle.port), output(&own), elements, Group::sizes("dim", rank)];
            described["new"] = self.wrap("int", format!("new_{}", handle.stem), "of_elements", groups).into();
            described["set"] =
                self.operation("int", "set", handle, [array(), Group::one(&element, "elem"), indices()]).into();
        }
        described
    }

    /// A function that has the name of what it calls, and of its type.
    fn operation(
        &mut self,
        result: &str,
        verb: &str,
        handle: &Handle,
        groups: impl IntoIterator<Item = Group>,
    ) -> String {
        let groups = std::iter::once(Group::fixed(&handle.port)).chain(groups);
        self.wrap(result, format!("{verb}_{}", handle.stem), verb, groups)
    }

    /// Adds a function that calls one of `rts/library/values.c`, and gives its name.
    fn wrap(&mut self, result: &str, stem: String, callee: &str, groups: impl IntoIterator<Item = Group>) -> String {
        let groups = std::iter::once(Group::one("struct futhark_context *", "ctx")).chain(groups).collect_vec();
        let name = format!("futhark_{}", self.names.claim(stem));
        let head =
            format!("{}({})", declare(result, &name), groups.iter().flat_map(|group| &group.declarations).join(", "));
        let cast = if result == "CUdeviceptr" { "(uintptr_t)" } else { "" };
        let arguments = groups.iter().map(|group| &group.argument).join(", ");
        self.prototypes += &format!("{head};\n");
        self.definitions += &format!("\n{head} {{\n  return {cast}kz_api_{callee}({arguments});\n}}\n");
        name
    }

    fn inputs<'t>(&self, stem: &str, types: impl Iterator<Item = &'t PortType>) -> Group {
        let params = types.enumerate().map(|(at, ty)| {
            let (ty, name) = (self.c_type(ty), format!("{stem}{at}"));
            (format!("const {}", declare(&ty, &name)), if ty.ends_with('*') { name } else { format!("&{name}") })
        });
        Group::array("const void *", params)
    }

    fn outputs<'t>(&self, stem: &str, types: impl Iterator<Item = &'t PortType>) -> Group {
        let params = types
            .enumerate()
            .map(|(at, ty)| (declare(&self.c_type(ty), &format!("*{stem}{at}")), format!("{stem}{at}")));
        Group::array("void *", params)
    }

    fn c_type(&self, ty: &PortType) -> String {
        match ty {
            PortType::Plain(ValueType { elem, rank: 0 }) => scalar(*elem),
            PortType::Plain(array) => self.arrays[&array.to_string()].1.pointer(),
            PortType::Opaque(name) => self.opaques[&**name].pointer(),
        }
    }

    /// The manifest knows a type by its name alone, so an opaque type cannot go by that of a plain one.
    fn type_name(&self, ty: &PortType) -> String {
        match ty {
            PortType::Opaque(name) if name.trim_start_matches("[]").parse::<Prim>().is_ok() => format!("opaque {name}"),
            _ => ty.to_string(),
        }
    }
}

fn members(form: &OpaqueForm) -> Vec<&PortType> {
    match form {
        OpaqueForm::Abstract => Vec::new(),
        OpaqueForm::Record { fields } | OpaqueForm::Array { fields, .. } => {
            fields.iter().map(|field| &field.ty).collect()
        }
        OpaqueForm::Sum { variants } => variants.iter().flat_map(|each| &each.payload).map(|each| &each.ty).collect(),
    }
}

fn borrowed(handle: &Handle) -> Group {
    Group::one(&format!("const {}", handle.pointer()), "obj")
}

fn output(ty: &str) -> Group {
    Group::one(&declare(ty, "*"), "out")
}

fn declare(ty: &str, name: &str) -> String {
    if ty.ends_with('*') { format!("{ty}{name}") } else { format!("{ty} {name}") }
}

fn scalar(ty: Prim) -> String {
    match ty {
        Prim::Bool => "bool".to_owned(),
        Prim::F32 => "float".to_owned(),
        Prim::F64 => "double".to_owned(),
        _ => format!("{}int{}_t", if ty.is_signed() { "" } else { "u" }, ty.bits()),
    }
}
