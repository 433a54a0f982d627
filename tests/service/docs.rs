//! The `console` examples in the manual give what it says. In their output, `...` stands for any text.

use itertools::Itertools;
use regex_lite::Regex;

use crate::harness::*;

#[test]
fn the_examples_give_what_the_manual_says() {
    let place = Place::new();
    let server = place.serve();
    let path = path_with_kenaz();
    for page in ["cli", "executable"].into_iter().chain(has_tool("curl").then_some("http")) {
        let text = std::fs::read_to_string(format!("{ROOT}/docs/{page}.md")).unwrap();
        let blocks = text.split("```console").skip(1).map(|rest| rest.split("\n```").next().unwrap());
        let examples = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect_vec();
        assert!(examples.len() > 1);
        for example in examples {
            // A command goes on for as long as its lines are indented.
            let command_lines = 1 + example.lines().skip(1).take_while(|line| line.starts_with("    ")).count();
            let command = example.lines().take(command_lines).join("\n").replace("127.0.0.1:7370", &server.address);
            let expected = example.lines().skip(command_lines).join("\n");
            let run = finish(place.command("sh").env("PATH", &path).env("no_proxy", "*").args(["-c", &command]), "");
            let pattern = expected.split("...").map(|part| regex_lite::escape(part.trim_matches('\n'))).join(".*");
            let output = run.stdout + &run.stderr;
            assert!(Regex::new(&format!("(?s)^{pattern}\n?$")).unwrap().is_match(&output), "{command}\ngave\n{output}");
        }
    }
}
