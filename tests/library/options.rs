//! The command line of `--library`, and what a manifest says beyond its header.

use itertools::Itertools;
use serde_json::json;

use crate::harness::*;

const NEW_IR: &str = "tests/futhark/samples/0.27.1/entry_results.fut_soacs";

#[test]
fn the_default_abi_is_that_of_the_ir_or_else_the_newer() {
    for (program, key) in [
        ("tests/futhark/samples/0.25.27/arrays.fut_soacs", "outputs"),
        ("tests/futhark/samples/0.25.32/empty_axes.fut_soacs", "outputs"),
        (NEW_IR, "output"),
        ("examples/dot.kz", "output"),
        ("examples/dot.json", "output"),
    ] {
        let manifest = Place::with_library(program, "c").manifest();
        assert!(
            manifest["entry_points"].as_object().unwrap().values().all(|entry| entry.get(key).is_some()),
            "{program}"
        );
    }
}

#[test]
fn the_old_abi_unpacks_one_level_of_a_tuple_that_has_no_name() {
    let manifest = Place::with_library(NEW_IR, "c --abi 0.25").manifest();
    for (entry, types) in
        [("nested", "i32; (bool, f32)"), ("named_pair", "division"), ("nothing", ""), ("single", "u8")]
    {
        let outputs = manifest["entry_points"][entry]["outputs"].as_array().unwrap();
        assert_eq!(outputs.iter().map(|output| output["type"].as_str().unwrap()).join("; "), types);
    }
}

#[test]
fn a_manifest_has_attributes_documentation_and_tuning_parameters() {
    let entries = &Place::with_library(NEW_IR, "c").manifest()["entry_points"];
    assert_eq!(entries["bump_first"]["attributes"], json!(["category(update)"]));
    assert_eq!(entries["bump_first"]["inputs"], json!([{"name": "xs", "type": "[]i32", "unique": true}]));
    assert_eq!(entries["single"]["doc"].as_str().unwrap().trim(), "Adds one.");
    let entries = &Place::with_library("tests/library/arrays.kz", "c").manifest()["entry_points"];
    assert_eq!([&entries["biased"]["tuning_params"], &entries["get"]["tuning_params"]], [&json!(["bias"]), &json!([])]);
}

#[test]
fn any_names_give_a_library_that_compiles() {
    let place = Place::new();
    let program = r#"
        opaque "t" = (i8) sum(a: (), "b' */": ());
        opaque "t_a" = (i32) record("é??/": i32);
        opaque "i32" = (i32);
        opaque "(i32, i32)" = (i8);
        fn f(t: i8, a: i32, b: i32) -> i8 { t }
        export f as "f'"(t: "t", a: "t_a", b: "i32") -> ("(i32, i32)");
        entry fzq(x: i32) -> (i32, i32) { (x, x) }
    "#;
    place.write("lib.kz", program);
    place.run(&format!("kenaz c lib.kz --library; gcc {STRICT} -fsyntax-only lib.c -include lib.h -D_GNU_SOURCE"));
    let manifest = place.manifest();
    assert_ne!(manifest["entry_points"]["f'"]["cfun"], manifest["entry_points"]["fzq"]["cfun"]);
    assert_eq!(manifest["entry_points"]["f'"]["inputs"][2]["type"], "opaque i32");
    assert_eq!(manifest["entry_points"]["fzq"]["output"]["type"], "(i32, i32)'");
}

#[test]
fn bad_requests_write_nothing() {
    let place = Place::new();
    let original = place.read(place.copy("examples/dot.json"));
    for (options, message) in [
        ("--library", "would overwrite dot.json"),
        ("--library -o missing/x", "cannot write missing/x.c"),
        ("--library --abi 1", "0.25, 0.26"),
        ("--abi 0.25", "--library"),
        ("--server --abi 0.25", "--server"),
    ] {
        place.try_run(&format!("kenaz c dot.json {options}")).failure(2, message);
    }
    assert_eq!((place.run("ls"), place.read("dot.json")), ("dot.json\n".to_owned(), original));
    assert_eq!(place.run("kenaz c dot.json --library -o v1.2; ls v*"), "v1.2.c\nv1.2.h\nv1.2.json\n");
}
