//! C and C++ programs outside the checkout, built against what `tickline sdk` installs.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::*;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");

/// A scratch folder with the test programs in `source`, and with an SDK that was moved to `prefix`.
fn with_sdk(prefix: &str) -> Scratch {
    let scratch = Scratch::new();
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs/sdk");
    succeed(scratch.command("cp").arg("-r").arg(programs).arg("source"));
    scratch.text(&["sdk", "--prefix", "first/place"]);
    fs::rename(scratch.path("first/place"), scratch.path(prefix)).unwrap();
    scratch
}

fn shell(scratch: &Scratch, script: &str) -> Command {
    let mut command = scratch.command("sh");
    command.args(["-ec", script]).env("PKG_CONFIG_PATH", scratch.path("sdk/lib/pkgconfig"));
    command
}

/// What a script prints when it succeeds.
fn output_of(scratch: &Scratch, script: &str) -> String {
    String::from_utf8(succeed(&mut shell(scratch, script)).stdout).unwrap()
}

/// `category/name` and the count of each row.
fn counts(summary: &Value) -> Value {
    let title =
        |row: &Value| format!("{}/{}", row["category"].as_str().unwrap(), row["name"].as_str().unwrap());
    summary["ops"].as_array().unwrap().iter().map(|row| (title(row), row["count"].clone())).collect()
}

fn check_ranges(scratch: &Scratch, folder: &str, also: &[&str]) {
    let summary = scratch.json(&["summary", folder]);
    let mut expected = json!({
        "/step %d of %s": 3, "/iterate": 3, "/100% literal": 3, "io/read": 3, "/object, and more": 1, "/object": 1,
        "/50%s": 1, "io/file %03d": 1, "/long %5000d": 1, "io/early": 1, "/request": 1, "io/pushed": 1, "/unwound": 1,
    });
    also.iter().for_each(|&title| expected[title] = json!(1));
    assert_eq!(counts(&summary), expected);
    assert!(op(&summary, "read")["location"].as_str().unwrap().contains("tour.cpp:"));
    assert_eq!([&summary["marks"][0]["name"], &summary["counters"][0]["name"]], ["restart", "residual"]);
    let health = &summary["health"];
    assert_eq!((&health["open_ranges"], &health["unmatched_ends"]), (&json!(0), &json!(0)));
    assert!(has_note(&summary, "cut"), "{health}");

    let exported = scratch.text(&["export", folder, "--format", "chrome", "-o", "-"]).replace(": ", ":");
    let typed =
        [r#""bytes":16"#, r#""offset":-2"#, r#""cached":true"#, r#""residual":0.5"#, r#""why":"stalled""#];
    for text in ["step 2 of three", "file 007", "worker"].iter().chain(&typed) {
        assert!(exported.contains(text), "{text} is not in {exported}");
    }
}

#[test]
fn a_cmake_project_records_by_itself_and_under_record_and_can_be_built_without_tickline() {
    let scratch = with_sdk("moved sdk");
    output_of(
        &scratch,
        r#"cmake -S source -B build -DCMAKE_PREFIX_PATH="$PWD/moved sdk" && cmake --build build"#,
    );
    output_of(
        &scratch,
        "build/tour ranges own && build/tour operators operators && build/tour errors errors",
    );
    check_ranges(&scratch, "own", &[]);
    let operators = scratch.json(&["summary", "operators"]);
    assert_eq!(["Default/Conv2D-op1", "Default/Add-op2"].map(|name| &op(&operators, name)["count"]), [2, 2]);
    assert_eq!(counts(&scratch.json(&["summary", "errors"])), json!({"/(null)": 1, "/": 1}));

    scratch.text(&["record", "-o", "outer", "--", "build/tour", "ranges", "unused"]);
    check_ranges(&scratch, "outer", &["/before %d"]);

    output_of(&scratch, "build/timers && build/benchmarks && TICKLINE_OUTPUT=beside build/benchmarks");
    assert_eq!(scratch.json(&["summary", "beside"])["counters"].as_array().unwrap().len(), 2);

    fs::remove_dir_all(scratch.path("moved sdk")).unwrap();
    output_of(&scratch, "build/timers_disabled && build/benchmarks_disabled");
    output_of(&scratch, "build/tour_disabled ranges unused && build/tour_disabled operators unused");
    assert!(!scratch.path("unused").exists());
}

#[test]
fn cpp_timers_time_a_kernel_on_a_real_opencl_device() {
    // The Python stands for all that `scripts/test` sets up, PoCL included.
    let Some(_) = python() else { return };
    let scratch = with_sdk("sdk");
    let build =
        "c++ -std=c++17 -fno-exceptions source/opencl.cpp $(pkg-config --cflags --libs tickline OpenCL)";
    let lines = output_of(&scratch, &format!("{build} && TICKLINE_OUTPUT=run ./a.out"));
    assert!(op(&scratch.json(&["summary", "run"]), "warm-up")["total_s"].as_f64().unwrap() > 0.0);
    assert!(
        lines.contains("launch#2, host_time= ") && lines.contains("GPU Kernel Time Elapsed: "),
        "{lines}"
    );
}

#[test]
fn the_mpi_example_gives_both_ranks_the_time_of_the_slower() {
    // As above, for MPI.
    let Some(_) = python() else { return };
    let scratch = with_sdk("sdk");
    output_of(
        &scratch,
        &format!("mpicxx -std=c++17 '{EXAMPLES}/mpi_timer.cpp' $(pkg-config --cflags --libs tickline)"),
    );
    let only_here = "--mca plm isolated --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo";
    let printed =
        output_of(&scratch, &format!("mpirun -n 2 --oversubscribe --allow-run-as-root {only_here} ./a.out"));
    let [first, second] = ["rank 0: ", "rank 1: "]
        .map(|rank| printed.lines().filter_map(|line| line.strip_prefix(rank)).collect::<Vec<_>>());
    assert_eq!((first.len(), &first), (4, &second));
    let seconds = |sample: &&str| sample.split(' ').next().unwrap().parse::<f64>().unwrap();
    assert!(
        first[..3].iter().all(|sample| seconds(sample) > 0.099) && seconds(&first[3]) > 0.002,
        "{printed}"
    );
    assert!(first.iter().any(|sample| sample.ends_with("on rank 1")), "{printed}");
}

#[test]
fn the_solver_example_logs_each_iteration_and_breaks_its_benchmark_down() {
    let scratch = with_sdk("sdk");
    let configure = format!(
        r#"cmake -S '{EXAMPLES}/solver' -B build -DCMAKE_PREFIX_PATH="$PWD/sdk" -DCMAKE_BUILD_TYPE=Release"#
    );
    output_of(&scratch, &format!("{configure} && cmake --build build && build/solver"));
    let [log, result] = ["iterations.json", "solve.json"]
        .map(|name| serde_json::from_slice::<Value>(&fs::read(scratch.path(name)).unwrap()).unwrap());
    let (count, residuals) = (log["times_s"].as_array().unwrap().len(), &log["values"]["true residual"]);
    assert!(count > 100 && residuals[count - 1].as_f64().unwrap() < 2e-6, "{log}");
    let multiply =
        result["ranges"].as_array().unwrap().iter().find(|range| range["name"] == "multiply").unwrap();
    assert_eq!(multiply["count"], count as f64);
}

#[test]
fn the_convolution_example_prints_miopens_lines_with_its_work() {
    let Some(_) = python() else { return };
    let build =
        format!("c++ -std=c++17 '{EXAMPLES}/convolution.cpp' $(pkg-config --cflags --libs tickline OpenCL)");
    let printed = output_of(&with_sdk("sdk"), &format!("{build} && ./a.out"));
    let stats = "stats: fwd-conv3x3u1, 4, 16, 64, 64, 3, 3, 32, 150994944, 1133568, 2097152, ";
    assert!(printed.contains(stats) && printed.contains("FLOP/s"), "{printed}");
}

#[test]
fn a_c99_program_builds_by_pkg_config_and_records() {
    let scratch = with_sdk("sdk");
    assert_eq!(output_of(&scratch, "pkg-config --modversion tickline").trim(), env!("CARGO_PKG_VERSION"));
    let build = "cc -std=c99 -Wall -Wextra -Wpedantic -Werror source/tour.c $(pkg-config --cflags tickline)";
    output_of(&scratch, &format!("{build} -o tour $(pkg-config --libs tickline) && ./tour own"));
    scratch.text(&["record", "-o", "outer", "--", "./tour"]);
    for folder in ["own", "outer"] {
        let expected = json!({"/solve": 1, "solver/iterate": 5, "/check %d of %s": 5});
        assert_eq!(counts(&scratch.json(&["summary", folder])), expected);
        assert!(
            scratch.text(&["export", folder, "--format", "chrome", "-o", "-"]).contains("check 4 of five")
        );
    }
    let again = shell(&scratch, "./tour own").output().unwrap();
    assert!(again.status.code() == Some(1) && stderr(&again).contains("own"), "{again:?}");

    output_of(&scratch, &format!("{build} -DTICKLINE_DISABLE -o disabled && ./disabled unused"));
    assert!(!scratch.path("unused").exists());
}

#[test]
fn disabling_leaves_no_name_and_no_call_in_an_optimised_program() {
    let scratch = with_sdk("sdk");
    let traces = |flags: &str| {
        let build = format!("c++ -std=c++17 -O2 -fno-exceptions -Isdk/include {flags} -c source/tour.cpp");
        let found =
            output_of(&scratch, &format!("{build} && nm --undefined-only tour.o && strings -d tour.o"));
        ["tickline_begin", "tickline_", "step %d of", "100% literal", "restart", "vsnprintf"]
            .map(|trace| found.contains(trace))
    };
    assert_eq!((traces(""), traces("-DTICKLINE_DISABLE")), ([true; 6], [false; 6]));
}

#[test]
fn a_formatted_label_is_what_printf_gives() {
    let scratch = with_sdk("sdk");
    let flags =
        "-O2 -Wall -Wextra -Wconversion -Werror -fsanitize=undefined -fsanitize-undefined-trap-on-error";
    output_of(&scratch, &format!("cc {flags} source/labels.c $(pkg-config --cflags --libs tickline)"));
    let printed = scratch.text(&["record", "-q", "-o", "run", "--", "./a.out"]);
    let exported = scratch.text(&["export", "run", "--format", "chrome", "-o", "-"]);
    let trace: Value = serde_json::from_str(&exported).unwrap();
    let labels =
        trace["traceEvents"].as_array().unwrap().iter().filter_map(|event| event["args"]["label"].as_str());
    assert_eq!(labels.collect::<Vec<_>>(), printed.lines().collect::<Vec<_>>());
}

#[test]
fn a_file_built_without_tickline_does_not_switch_off_those_linked_with_it() {
    let scratch = with_sdk("sdk");
    for (file, rest) in [("off", ""), ("on", "void off(); int main() { off(); on(); }")] {
        let source =
            format!("#include <tickline.hpp>\nvoid {file}() {{ tickline::Range range{{__func__}}; }} {rest}");
        fs::write(scratch.path(format!("{file}.cpp")), source).unwrap();
    }
    output_of(&scratch, "c++ -std=c++17 -DTICKLINE_DISABLE -Isdk/include -c off.cpp");
    output_of(&scratch, "c++ -std=c++17 off.o on.cpp $(pkg-config --cflags --libs tickline)");
    output_of(&scratch, "TICKLINE_OUTPUT=run ./a.out");
    assert_eq!(counts(&scratch.json(&["summary", "run"])), json!({"/on": 1}));
}

#[test]
fn misuse_of_a_range_does_not_compile() {
    let scratch = with_sdk("sdk");
    let misuses = [
        r#"TICKLINE_RANGE("step %d", name);"#,
        r#"tickline::Range a{"step %s", 1};"#,
        r#"tickline::Range b{tickline::Domain{}, "%d of %d", 1};"#,
        "TICKLINE_RANGE(name);",
        "tickline::Range{name};",
        "delete new tickline::Range{name};",
        "tickline::bench([] {}).ranges();",
    ];
    let source =
        format!("#include <tickline.hpp>\nvoid f(const char* name) {{\n{}\n}}\n", misuses.join("\n"));
    fs::write(scratch.path("bad.cpp"), source).unwrap();
    let errors =
        stderr(&shell(&scratch, "c++ -std=c++17 -Wall -Werror -Isdk/include -c bad.cpp").output().unwrap());
    for (misuse, line) in misuses.iter().zip(3..) {
        assert!(errors.contains(&format!("bad.cpp:{line}:")), "{misuse} compiled: {errors}");
    }
}

#[test]
fn the_header_declares_exactly_the_public_functions_of_the_library() {
    let scratch = with_sdk("sdk");
    let exported =
        "nm -D --defined-only sdk/lib/libtickline.so | grep -o 'tickline_.*' | grep -v _private_ | sort";
    let declared = r"cc -E -P sdk/include/tickline.h | tr '\n;' ' \n' | grep visibility \
                     | grep -o 'tickline_[a-z0-9_]*(' | tr -d '(' | sort";
    let declared = output_of(&scratch, declared);
    assert!(declared.contains("tickline_begin\n"));
    assert_eq!(declared, output_of(&scratch, exported));
}

#[test]
fn installing_again_repairs_a_file_and_a_prefix_that_cannot_be_written_is_named() {
    let scratch = with_sdk("sdk");
    let header = fs::read(scratch.path("sdk/include/tickline.h")).unwrap();
    fs::write(scratch.path("sdk/include/tickline.h"), "old").unwrap();
    scratch.text(&["sdk", "--prefix", "sdk"]);
    assert_eq!(fs::read(scratch.path("sdk/include/tickline.h")).unwrap(), header);
    let (status, message) = scratch.failure(&["sdk", "--prefix", "source/tour.c"]);
    assert!(status == 1 && message.contains("cannot write source/tour.c/lib"), "{message}");
}
