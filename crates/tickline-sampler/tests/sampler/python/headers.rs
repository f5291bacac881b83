//! Compares what is known of each version with what it says itself.

use std::collections::BTreeMap;
use std::process::Command;

use tickline_cpython::lines::Lines;
use tickline_sampler::python::Files;

use super::{Running, prefixes, program};

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_layout_is_that_of_the_headers() {
    let folder = tempfile::tempdir().unwrap();
    for (name, prefix) in prefixes() {
        let (headers, built) = (prefix.join(format!("include/python{name}")), folder.path().join(&name));
        output(Command::new("cc").arg("-I").arg(headers).arg(program("headers.c")).arg("-o").arg(&built));
        let told = output(&mut Command::new(built));
        let told: BTreeMap<_, _> = told.lines().filter_map(|line| line.split_once(' ')).collect();

        let mut running =
            Running::start(Command::new(prefix.join("bin/python")).args(["-c", "input('\\n')"]));
        running.line();
        let layout = Files::default().runtime_of(running.child.id(), &mut Vec::new()).unwrap().layout;
        let layout = format!("{layout:#?}").replace("Some(\n", "").replace([' ', ','], "");
        let is_offset = |&(field, value): &(&str, &str)| {
            let is_absent = field == "minor" || field.ends_with("c_frame") && value == "0";
            value.parse::<u32>().is_ok() && !is_absent
        };
        let known: BTreeMap<_, _> =
            layout.lines().filter_map(|line| line.split_once(':')).filter(is_offset).collect();
        assert_eq!(known, told, "{name}");
    }
}

#[test]
fn each_instruction_has_the_line_that_python_gives_it() {
    let numbers = |text: &str| text.split(',').flat_map(str::parse).collect::<Vec<u32>>();
    for (name, prefix) in prefixes() {
        let told = output(Command::new(prefix.join("bin/python")).arg(program("lines.py")));
        let (minor, codes) = told.split_once('\n').unwrap();
        assert!(codes.lines().count() > 200);
        for code in codes.lines() {
            let [first_line, table, expected] = code.split(' ').collect::<Vec<_>>()[..] else { panic!() };
            let table: Vec<_> = numbers(table).into_iter().map(|byte| byte as u8).collect();
            let lines = Lines::decode(minor.parse().unwrap(), first_line.parse().unwrap(), &table);
            for (index, line) in (0..).zip(numbers(expected)) {
                let expected = if line == 0 { lines.at(index - 1) } else { line };
                assert_eq!(lines.at(index), expected, "{name}: {index} of the code at line {first_line}");
            }
        }
    }
}
