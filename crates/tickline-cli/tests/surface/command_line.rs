use std::fs;
use std::process::Command;

use clap::Arg;

use super::{ROOT, compare};
use crate::common::{Scratch, succeed};

fn describe(command: &str, arg: &Arg) -> Vec<String> {
    let takes_value = arg.get_action().takes_values();
    let name = match arg.get_long() {
        Some(long) => format!("--{long}"),
        None => format!("argument {}", arg.get_index().unwrap_or_default()),
    };
    let mut facts = vec![String::new()];
    facts.extend(arg.get_short().map(|short| format!(" is also -{short}")));
    facts.extend(arg.get_all_aliases().into_iter().flatten().map(|alias| format!(" is also --{alias}")));
    facts.extend(arg.is_required_set().then(|| " is required".into()));
    if takes_value {
        facts[0] = format!(" <{}>", arg.get_value_names().unwrap_or_default().join(" "));
        facts.extend(arg.get_num_args().filter(|count| count.max_values() > 1).map(|_| " takes many".into()));
        facts
            .extend(arg.get_default_values().iter().map(|value| format!(" defaults to {}", value.display())));
        for value in arg.get_possible_values() {
            facts.extend(value.get_name_and_aliases().map(|name| format!(" takes {name}")));
        }
    }
    facts.into_iter().map(|fact| format!("{command} {name}{fact}")).collect()
}

fn options() -> Vec<String> {
    let mut root = tickline_cli::command();
    root.build();
    let subcommands = root.get_subcommands().filter(|command| command.get_name() != "help");
    let of = |command: &clap::Command| {
        let name = command.get_bin_name().unwrap_or(command.get_name());
        let shown = command.get_arguments().filter(|arg| !arg.is_hide_set());
        shown.flat_map(|arg| describe(name, arg)).collect::<Vec<_>>()
    };
    subcommands.chain([&root]).flat_map(of).collect()
}

/// Every name of ours that the source has as a whole string, but those that are read while compiling.
fn variables() -> Vec<String> {
    let search = r#"grep -rhoP --include='*.rs' --include='*.py' '(?<!env!\()"\KTICKLINE_[A-Z_]+(?=")' \
                    crates/*/src python/tickline"#;
    let found = succeed(Command::new("sh").args(["-c", search]).current_dir(ROOT)).stdout;
    String::from_utf8(found).unwrap().lines().map(|name| format!("variable {name}")).collect()
}

fn exit_statuses() -> Vec<String> {
    let scratch = Scratch::new();
    let trace = r#"[{"ph": "X", "name": "a", "pid": 1, "tid": 1, "ts": 0, "dur": 5}, {"ph": "X", "na"#;
    fs::write(scratch.path("cut.json"), trace).unwrap();
    let cases: [(&str, &[&str]); 5] = [
        ("done, with a warning", &["summary", "cut.json"]),
        ("failed", &["summary", "missing"]),
        ("wrong usage", &["summary"]),
        ("the recorded program exits with 7", &["record", "--", "sh", "-c", "exit 7"]),
        ("signal 15 ends the recorded program", &["record", "--", "sh", "-c", "kill -s TERM $$"]),
    ];
    let status = |(case, words)| format!("exit status {}: {case}", scratch.failure(words).0);
    cases.map(status).into()
}

#[test]
fn the_command_line_is_as_listed() {
    let regression =
        format!("exit status {}: regression found", tickline_cli::commands::linux::compare::REGRESSION);
    compare("command-line.txt", [options(), variables(), exit_statuses(), vec![regression]].concat());
}

#[test]
fn the_codes_of_notes_are_as_listed() {
    let search = r#"grep -rhozP --include='*.rs' --include='*.py' \
                    '(?<!_checks\.)\b(note|lose|count|warn)(_counted)?\(\s*(writer,\s*)?"\K[a-z_]+(?=",)' crates/*/src python/tickline"#;
    let found = succeed(Command::new("sh").args(["-c", search]).current_dir(ROOT)).stdout;
    compare("codes.txt", String::from_utf8(found).unwrap().split_terminator('\0').map(String::from));
}
