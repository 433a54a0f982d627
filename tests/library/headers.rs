//! Parses headers with lang-c, and holds each against its manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use itertools::Itertools;
use lang_c::ast::*;
use lang_c::driver::{Config, parse_preprocessed};
use lang_c::span::Node;
use serde_json::Value;

use crate::harness::*;

/// By the function's name: the type of its result, then those of its parameters.
type Prototypes = BTreeMap<String, Vec<String>>;

const CONTEXT: &str = "struct futhark_context *";
const TYPEDEFS: &str = "typedef int bool, size_t, FILE, CUdeviceptr, cl_mem, cl_command_queue, \
                        int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t;\n";

#[test]
fn each_header_declares_what_its_manifest_says() {
    let samples = ["0.25.27", "0.25.32", "0.27.1"].into_iter().flat_map(|version| {
        let folder = format!("tests/futhark/samples/{version}");
        let files = fs::read_dir(format!("{ROOT}/{folder}")).unwrap();
        files.map(move |file| format!("{folder}/{}", file.unwrap().file_name().display()))
    });
    for program in samples.chain(["tests/library/opaques.kz", "examples/dot.json"].map(String::from)) {
        for abi in ["0.25", "0.26"] {
            agree(&Place::with_library(&program, &format!("c --abi {abi}")), &program);
        }
    }
}

#[test]
fn the_header_of_each_target_is_also_cpp_and_has_only_what_the_source_defines() {
    for target in ["c", "multicore", "opencl", "cuda"] {
        let place = Place::with_library("tests/library/opaques.kz", target);
        let declared = agree(&place, target);
        assert_eq!(place.manifest()["backend"], target);
        let symbols = place.run(&format!("gcc {STRICT} -shared -fPIC -Wl,-z,defs lib.c -o lib.so -lm; nm -D --defined-only --format=just-symbols lib.so"));
        assert_eq!(symbols.lines().sorted().collect_vec(), declared.keys().collect_vec());
        if has("Clang") {
            let backend = format!("#include \"lib.h\"\n#ifndef FUTHARK_BACKEND_{target}\n#error\n#endif\n");
            place.write(
                "use.cc",
                &(backend + "int main() { futhark_context_config_free(futhark_context_config_new()); }\n"),
            );
            place.run("clang -std=c++11 -Wall -Wextra -pedantic -Werror use.cc ./lib.so -o use; ./use");
        }
    }
}

#[test]
fn the_old_abi_is_that_of_futhark() {
    if !has("Futhark") {
        return;
    }
    for target in ["c", "multicore", "opencl", "cuda"] {
        let place = Place::with_library("tests/futhark/samples/opaque_types.fut", target);
        place.run(&format!("${{KENAZ_FUTHARK:-futhark}} {target} -w --library opaque_types.fut -o theirs"));
        let mut ours = prototypes(&place.read("lib.h"));
        ours.remove("kenaz_context_memory_use");
        assert_eq!(ours, prototypes(&place.read("theirs.h")), "{target}");
        let theirs: Value = serde_json::from_str(&place.read("theirs.json")).unwrap();
        assert_eq!(place.manifest()["types"], theirs["types"]);
    }
}

/// Gives all that the header declares.
fn agree(place: &Place, subject: &str) -> Prototypes {
    let declared = prototypes(&place.read("lib.h"));
    let is_fixed = |name: &str| name.contains("_context_") || name.starts_with("futhark_get_tuning_param_");
    let typed: Prototypes = declared.clone().into_iter().filter(|(name, _)| !is_fixed(name)).collect();
    assert_eq!(typed, Promises::of(&place.manifest()), "{subject}");
    declared
}

fn prototypes(header: &str) -> Prototypes {
    let is_c = |line: &&str| !["#", "//", "extern \"C\"", "}"].iter().any(|start| line.starts_with(start));
    let source = TYPEDEFS.to_owned() + &header.lines().filter(is_c).join("\n");
    let parsed = parse_preprocessed(&Config::default(), source).unwrap();
    let spell = |specifiers: &[Node<DeclarationSpecifier>], declarator: Option<&Declarator>| {
        let derived = declarator.iter().flat_map(|declarator| &declarator.derived);
        let stars = "*".repeat(derived.filter(|part| matches!(part.node, DerivedDeclarator::Pointer(_))).count());
        let words = specifiers.iter().map(|word| parsed.source[word.span.start..word.span.end].trim());
        // That a scalar parameter is constant is no part of a function's type.
        let words = words.filter(|&word| word != "const" || !stars.is_empty()).join(" ");
        format!("{words} {stars}").trim().to_owned()
    };
    let (mut found, mut seen) = (Prototypes::new(), BTreeSet::new());
    for item in &parsed.unit.0[1..] {
        let ExternalDeclaration::Declaration(Node { node: declaration, .. }) = &item.node else { panic!("{item:?}") };
        for declarator in declaration.declarators.iter().map(|each| &each.node.declarator.node) {
            let DeclaratorKind::Identifier(name) = &declarator.kind.node else { panic!("{declarator:?}") };
            let DerivedDeclarator::Function(function) = &declarator.derived.last().unwrap().node else {
                panic!("{name:?}")
            };
            let params = function.node.parameters.iter().map(|Node { node: param, .. }| {
                spell(&param.specifiers, param.declarator.as_ref().map(|declarator| &declarator.node))
            });
            let types = [spell(&declaration.specifiers, Some(declarator))].into_iter().chain(params).collect();
            assert!(seen.insert(&name.node.name), "{name:?} is declared twice");
            found.insert(name.node.name.clone(), types);
        }
    }
    found
}

/// The functions that a manifest names, with the types that Futhark's manual gives them.
struct Promises<'a> {
    manifest: &'a Value,
    found: Prototypes,
}

impl<'a> Promises<'a> {
    fn of(manifest: &'a Value) -> Prototypes {
        let mut promises = Self { manifest, found: Prototypes::new() };
        for entry in manifest["entry_points"].as_object().unwrap().values() {
            let outputs = entry.get("output").map_or_else(|| list(&entry["outputs"]), std::slice::from_ref);
            let outputs = outputs.iter().map(|port| promises.output(&port["type"]));
            let params = outputs.chain(list(&entry["inputs"]).iter().map(|port| promises.input(&port["type"])));
            promises.add(&entry["cfun"], "int", params.collect_vec());
        }
        for (name, ty) in manifest["types"].as_object().unwrap() {
            promises.add(&ty["ops"]["free"], "int", [text(&ty["ctype"])]);
            if ty["kind"] == "array" { promises.array(ty) } else { promises.opaque(&name.as_str().into(), ty) }
        }
        promises.found
    }

    fn array(&mut self, ty: &Value) {
        let (ops, own, elements) = (&ty["ops"], text(&ty["ctype"]), self.output(&ty["elemtype"]));
        let raw = match text(&self.manifest["backend"]) {
            "cuda" => "CUdeviceptr",
            "opencl" => "cl_mem",
            _ => "unsigned char *",
        };
        self.add(&ops["new"], own, with_sizes(&[&format!("const {elements}")], ty));
        self.add(&ops["new_raw"], own, with_sizes(&[raw], ty));
        self.add(&ops["values"], "int", [own, &elements]);
        self.add(&ops["values_raw"], raw, [own]);
        self.add(&ops["index"], "int", with_sizes(&[&elements, own], ty));
        self.add(&ops["shape"], "const int64_t *", [own]);
    }

    fn opaque(&mut self, name: &Value, ty: &Value) {
        let (own, input, output) = (text(&ty["ctype"]), self.input(name), self.output(name));
        self.add(&ty["ops"]["store"], "int", [&input, "void **", "size_t *"]);
        self.add(&ty["ops"]["restore"], own, ["const void *"]);
        for (form, builder) in [("record", "new"), ("record_array", "zip")] {
            let Some(record) = ty.get(form) else { continue };
            let fields = list(&record["fields"]).iter().map(|field| self.input(&field["type"]));
            self.add(&record[builder], "int", [output.clone()].into_iter().chain(fields).collect_vec());
            for field in list(&record["fields"]) {
                self.add(&field["project"], "int", [self.output(&field["type"]), input.clone()]);
            }
        }
        if let Some(sum) = ty.get("sum") {
            self.add(&sum["variant"], "int", [&input]);
            for variant in list(&sum["variants"]) {
                let payload = list(&variant["payload"]).iter();
                let (inputs, outputs): (Vec<_>, Vec<_>) = payload.map(|ty| (self.input(ty), self.output(ty))).unzip();
                self.add(&variant["construct"], "int", [&output].into_iter().chain(&inputs));
                self.add(&variant["destruct"], "int", outputs.iter().chain([&input]));
            }
        }
        if let Some(array) = ty.get("record_array").or(ty.get("opaque_array")) {
            let (element, elements) = (self.c_type(&array["elemtype"]), self.output(&array["elemtype"]));
            self.add(&array["index"], "int", with_sizes(&[&elements, own], array));
            self.add(&array["shape"], "const int64_t *", [own]);
            if array.get("new").is_some() {
                self.add(&array["new"], "int", with_sizes(&[&output, &elements], array));
                self.add(&array["set"], "int", with_sizes(&[own, &element], array));
            }
        }
    }

    fn add(&mut self, name: &Value, result: &str, params: impl IntoIterator<Item = impl ToString>) {
        let types = [result, CONTEXT].map(String::from).into_iter().chain(params.into_iter().map(|ty| ty.to_string()));
        assert_eq!(self.found.insert(text(name).to_owned(), types.collect()), None, "{name} is named twice");
    }

    fn c_type(&self, name: &Value) -> String {
        match text(name) {
            "bool" => "bool".into(),
            "f16" => "uint16_t".into(),
            "f32" => "float".into(),
            "f64" => "double".into(),
            name @ ("i8" | "i16" | "i32" | "i64") => format!("int{}_t", &name[1..]),
            name @ ("u8" | "u16" | "u32" | "u64") => format!("uint{}_t", &name[1..]),
            name => text(&self.manifest["types"][name]["ctype"]).into(),
        }
    }

    fn input(&self, name: &Value) -> String {
        let ty = self.c_type(name);
        if ty.ends_with('*') { format!("const {ty}") } else { ty }
    }

    fn output(&self, name: &Value) -> String {
        format!("{} *", self.c_type(name)).replace("* *", "**")
    }
}

fn with_sizes<'a>(params: &[&'a str], array: &Value) -> Vec<&'a str> {
    [params, &vec!["int64_t"; array["rank"].as_u64().unwrap() as usize]].concat()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}
