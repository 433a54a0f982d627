//! Both dialects of the line protocol, and its commands for records, sums and arrays, on generated programs.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use kenaz::ir::ValueType;
use kenaz::value::text::{self, Stream};

use crate::built::{HOST_SERVER, generated};
use crate::protocol::Server;

static OPAQUES: LazyLock<PathBuf> = LazyLock::new(|| sample("0.25.27/opaque_types"));

fn sample(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/futhark/samples/{name}.fut_soacs"));
    generated(path.file_name().unwrap().to_str().unwrap(), &std::fs::read_to_string(&path).unwrap(), &[])
}

/// Each line is one of `COMMAND`, `COMMAND => LINE; LINE`, `COMMAND !! PART OF THE FAILURE`, `VARIABLE TYPE... := TEXT`
/// and `VARIABLE == TEXT`.
#[track_caller]
fn converse(executable: &Path, script: &str) {
    let mut server = Server::start(executable, &[]);
    for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
        if let Some((command, reply)) = line.split_once(" =>") {
            assert_eq!(server.ok(command).trim_end().replace('\n', "; "), reply.trim(), "{command}");
        } else if let Some((command, reason)) = line.split_once(" !! ") {
            server.fails(command, reason);
            server.fails("free new", "Unknown variable");
        } else if let Some((variables, values)) = line.split_once(" := ") {
            server.set(variables, values);
        } else if let Some((variable, expected)) = line.split_once(" == ") {
            let ty = server.ok(&format!("type {variable}"));
            let (rank, elem) = (ty.matches("[]").count() as u8, ty.trim().trim_start_matches("[]").parse().unwrap());
            let value = Stream::new(&server.stored(variable)).read(ValueType { elem, rank }).unwrap();
            assert_eq!(text::write(&value), expected, "{variable}");
        } else {
            server.ok(line);
        }
    }
}

#[test]
fn a_list_of_results_is_also_a_tuple() {
    let script = r#"
        n i64 := 2
        call pair p n
        outputs unpair => i64; []i64
        output unpair => (i64, []i64)
        output iota => *[]i64
        attributes unpair =>
        attributes absent !! Unknown entry point
        fields "(i64, []i64)" => 0 i64; 1 []i64
        kind "{n: i64, xs: []i64}" => opaque
        fields i64 !! not a record
        call unpair new p p p !! or 1 for their tuple
        call unpair both p
        rename both tuple
        project xs tuple 1
        unzip tuple m ys
        free tuple ys
        xs == [0i64, 1i64]
        m == 2i64
        new again "(i64, []i64)" m xs
        type again => (i64, []i64)
    "#;
    converse(&HOST_SERVER, script);
}

#[test]
fn a_tuple_of_results_is_also_a_list() {
    let script = r#"
        xs []i32 a i32 b i32 := [3, -1, 2] 17 5
        outputs several => i32; []u32; bool
        call several sum sizes negative xs
        sizes == [3u32, 1u32, 2u32]
        outputs nothing =>
        call nothing a
        call nothing unit a
        fields () =>
        outputs nested => i32; (bool, f32)
        outputs bump_first => *[]i32; i32
        output bump_first => *([]i32, i32)
        attributes bump_first => category(update)
        attributes single =>
        outputs named_pair => i32; i32
        output named_pair => division
        call named_pair division a b
        unzip division quotient remainder
        quotient == 3i32
        remainder == 2i32
    "#;
    converse(&sample("0.27.1/entry_results"), script);
}

#[test]
fn records_and_sums_are_built_and_taken_apart() {
    let script = r#"
        x f32 y f32 w u32 h u32 bytes []u8 unit () := 1.5 -2 4 5 [7] true
        kind point => record
        kind shape => sum
        kind f32 => primitive
        fields bag => count u16; items []u8; nothing ()
        new p point x y
        new new point x !! Expected 2 values
        new new point x w !! must have type f32
        new p point x y !! already exists
        project new p z !! no field z
        project new x y !! not a record
        variants shape => box; - u32; - u32; dot; square; - u32
        construct box shape box w h
        call area area box
        area == 20u32
        variant box => box
        construct new shape ball !! no variant ball
        construct new point box !! not a sum
        destruct box new !! Expected 2 variables
        destruct box new new !! already exists
        destruct box width height
        height == 5u32
        call wrap only p
        destruct only q
        project qy q y
        qy == -2.0f32
        construct none "none: | some:[]u8 point ()" none
        call optional still_none none
        variant still_none => none
        construct some "none: | some:[]u8 point ()" some bytes p unit
        call optional still_some some
        free some bytes
        destruct still_some kept at nothing
        kept == [7u8]
        tag i8 i i32 := 3 0
        store bad tag i i
        restore bad new shape !! names no variant
    "#;
    converse(&OPAQUES, script);
}

#[test]
fn arrays_are_built_indexed_and_set() {
    let script = r#"
        xs []f32 ys []f32 short []f32 a f32 b f32 := [1, 2] [3, 4] [5] 8 9
        kind []point => array
        rank [][]shape => 2
        elemtype []point => point
        elemtype [][]u8 => u8
        fields []point !! not a record
        rank point !! not an array
        new_array grid [][]f32 2 3 a b b b b a
        shape grid => 2; 3
        set grid a 0 2
        grid == [[8.0f32, 9.0f32, 8.0f32], [9.0f32, 9.0f32, 8.0f32]]
        index corner grid 1 2
        corner == 8.0f32
        index new grid 2 0 !! index 2 is out of bounds for axis 0
        index new grid 0 !! Expected 2 indices
        index new grid 0 -1 !! Expected a number
        new_array new [][]f32 1 !! Expected 2 sizes
        new_array new [][]f32 4294967296 4294967296 !! do not multiply
        new_array new []f32 1 xs !! must have type f32
        new_array hollow [][]f32 4294967296 0
        hollow == empty([4294967296][0]f32)

        zip ps []point xs ys
        zip new []point xs short !! differ in size
        store uneven xs short
        restore uneven new []point !! differ in size
        new p point a b
        set ps p 0
        xs == [1.0f32, 2.0f32]
        call firsts changed ps
        changed == [8.0f32, 2.0f32]
        index second ps 1
        new_array qs []point 3 second p second
        unzip qs qxs qys
        qys == [4.0f32, 9.0f32, 4.0f32]
    "#;
    converse(&OPAQUES, script);
}

#[test]
fn elements_may_hold_arrays() {
    let elem = r#""{at:point, kind:shape, nothing:(), path:[]u8}""#;
    let array = r#""[]{at:point, kind:shape, nothing:(), path:[]u8}""#;
    let script = format!(
        "one {elem} two {elem} := 1 2  1 0 0  true  [1, 2]   3 4  2 6 0  true  [3, 4]
        long {elem} := 1 2  1 0 0  true  [1, 2, 3]
        new_array new {array} 2 one long !! differ in size
        new_array all {array} 3 one one two
        set all long 0 !! differ in size
        set all two 0
        project paths all path
        paths == [[3u8, 4u8], [1u8, 2u8], [3u8, 4u8]]
        index last all 2
        unzip last at kind nothing path
        variant kind => square
        path == [3u8, 4u8]"
    );
    converse(&OPAQUES, &script);
}

#[test]
fn each_entry_point_has_its_own_tuning_parameters() {
    let script = "
        tuning_params stride => step
        tuning_params shifted => shift
        set_tuning_param step 2
        xs []i32 := [1, 2, 3]
        call stride ys xs
        ys == [1i32, 3i32]
    ";
    converse(&sample("0.27.1/user_param"), script);
}
