//! Made-up loops whose phases and causes are known exactly.

use serde_json::{Value, json};
use tickline_analysis::{narrow, steps};
use tickline_trace::model::Window;

use crate::support::{File, range, us, with};

const DATA: &str = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__";
const BACKWARD: &str = "autograd::engine::evaluate_function: MmBackward0";
const OPTIMIZER: &str = "Optimizer.step#SGD.step";

/// A name and its milliseconds. An empty name is a gap.
type Part = (&'static str, u64);

const USUAL: [Part; 8] = [
    (DATA, 1),
    ("aten::linear", 6),
    ("", 2),
    ("aten::mse_loss", 1),
    ("Optimizer.zero_grad#SGD.zero_grad", 1),
    (BACKWARD, 10),
    ("aten::norm", 1),
    (OPTIMIZER, 3),
];

fn events(steps: &[Vec<Part>], is_marked: bool) -> Vec<Value> {
    let (mut events, mut now) = (Vec::new(), 0);
    for (number, parts) in steps.iter().enumerate() {
        let length = parts.iter().map(|part| 1000 * part.1).sum();
        events.extend(
            is_marked.then(|| range(&format!("ProfilerStep#{number}"), "user_annotation", now, length)),
        );
        for &(name, milliseconds) in parts {
            let category = if name.contains("::") { "cpu_op" } else { "user_annotation" };
            events.extend((!name.is_empty()).then(|| range(name, category, now, 1000 * milliseconds)));
            now += 1000 * milliseconds;
        }
    }
    events
}

fn analysed(events: &[Value]) -> Value {
    File::of_events(events).analysed(&steps::Options::default())
}

/// In microseconds.
fn times(object: &Value) -> Vec<i64> {
    object.as_object().unwrap().values().map(|time| us(time.as_f64().unwrap())).collect()
}

fn each<'a>(rows: &'a Value, key: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[key]).collect()
}

#[test]
fn a_healthy_step_divides_into_its_phases_and_raises_no_alarm() {
    let mut all = vec![USUAL.to_vec(); 12];
    all[0].push(("", 500));
    let found = analysed(&events(&all, true));
    assert_eq!([&found["warmup_count"], &found["steady_count"]], [1, 11]);
    assert_eq!(times(&found["phases"]), [1000, 9000, 10_000, 5000, 0, 0, 0]);
    assert_eq!(us(found["mean_s"].as_f64().unwrap()), 25_000);
    assert_eq!(
        [&found["bound_by"], &found["slow"], &found["findings"]],
        [&json!("host"), &json!([]), &json!([])]
    );
    assert!(found["drift"].is_null());
}

#[test]
fn an_optimizer_that_runs_a_closure_does_not_get_its_passes() {
    let mut all = events(&[vec![("", 2), ("aten::linear", 6), (BACKWARD, 10), ("aten::add_", 3)]], true);
    all.push(range(OPTIMIZER, "user_annotation", 2000, 19_000));
    assert_eq!(times(&analysed(&all)["phases"]), [0, 6000, 10_000, 3000, 0, 0, 2000]);
}

#[test]
fn slow_steps_name_what_they_held_and_findings_come_by_gain() {
    let mut all = vec![[&[(DATA, 30)], &USUAL[1..]].concat(); 30];
    [9, 19].into_iter().for_each(|step| all[step].push(("checkpoint", 600)));
    // More of everything is no cause.
    all[25].iter_mut().for_each(|part| part.1 *= 2);
    let found = analysed(&events(&all, true));
    assert_eq!(each(&found["slow"], "step"), [9, 19, 25]);
    assert_eq!(each(&found["slow"], "kind"), ["range", "range", "unclear"]);
    assert_eq!(found["slow"][0]["cause"], "`checkpoint`");
    assert_eq!(each(&found["findings"], "kind"), ["slow_steps", "input"]);
    assert_eq!(us(found["findings"][0]["gain_s"].as_f64().unwrap()), 1_200_000);
}

#[test]
fn steps_that_train_more_are_no_finding() {
    let mut all = vec![USUAL.to_vec(); 30];
    all.iter_mut().skip(4).step_by(5).for_each(|step| step.extend([("aten::conv2d", 60), (BACKWARD, 40)]));
    let found = analysed(&events(&all, true));
    assert_eq!((each(&found["slow"], "kind"), &found["findings"]), (vec![&json!("training"); 6], &json!([])));
}

#[test]
fn only_a_loop_that_has_no_workers_is_told_to_get_some() {
    for (loader, has_none) in
        [(DATA, true), ("enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__", false)]
    {
        let found = analysed(&events(&vec![[&[(loader, 30)], &USUAL[1..]].concat(); 5], true));
        assert_eq!(found["findings"][0]["text"].as_str().unwrap().contains("workers"), has_none);
    }
}

#[test]
fn an_optimizer_ends_the_steps_of_a_trace_that_marks_none() {
    let found = analysed(&events(&vec![USUAL.to_vec(); 5], false));
    assert_eq!([&found["found_by"], &found["steady_count"]], [&json!("marks"), &json!(5)]);
}

#[test]
fn a_drift_is_noticed_with_its_cause() {
    let all = Vec::from_iter((0..30).map(|step| [&USUAL[..], &[("history", 1 + 2 * step)]].concat()));
    let found = analysed(&events(&all, true));
    assert_eq!([&found["drift"]["cause"], &found["findings"][0]["kind"]], ["`history`", "drift"]);
}

#[test]
fn a_loop_without_marks_is_found_by_its_range_or_its_beat_but_layers_are_none() {
    let layers = [("aten::addmm", 1), ("aten::gelu", 1)].repeat(6);
    let token = [&[("aten::embedding", 1)], &layers[..], &[("aten::argmax", 1), ("aten::item", 1)]].concat();
    let mut all = events(&vec![token; 10], false);
    let found = analysed(&all);
    assert_eq!([&found["found_by"], &found["found_at"]], ["pattern", "aten::embedding"]);
    assert_eq!((&found["steady_count"], us(found["median_s"].as_f64().unwrap())), (&json!(9), 15_000));
    all.extend((0..10).map(|token| range("decode", "user_annotation", 15_000 * token, 15_000)));
    assert_eq!(analysed(&all)["found_at"], "decode");
    assert!(analysed(&events(&[layers], false))["found_by"].is_null());
}

/// Steps of 20 ms whose backward pass is on another thread. Each launches a kernel and waits for it.
fn with_device(kernel_ms: u64) -> Value {
    let step = vec![
        ("aten::linear", 2),
        ("", 2),
        (OPTIMIZER, 1),
        ("aten::item", kernel_ms - 4),
        ("", 19 - kernel_ms),
    ];
    let mut all = events(&vec![step; 10], true);
    for (step, start) in (0..10).map(|step| (step, 20_000 * step)) {
        let id = json!({"args": {"correlation": step + 1, "device": 0, "stream": 7}});
        all.extend([
            range("train.py(7): log", "python_function", start + 5000, 1000 * (kernel_ms - 4)),
            with(range(BACKWARD, "cpu_op", start + 2000, 2000), json!({"tid": 2})),
            with(range("cudaLaunchKernel", "cuda_runtime", start + 10, 10), id.clone()),
            with(
                with(range("gemm", "kernel", start + 1000, 1000 * kernel_ms), id),
                json!({"pid": 0, "tid": 7}),
            ),
            range("cudaStreamSynchronize", "cuda_runtime", start + 5000, 1000 * (kernel_ms - 4)),
        ]);
    }
    analysed(&all)
}

#[test]
fn a_wait_for_the_device_has_its_place_and_its_cost() {
    let found = with_device(17);
    assert_eq!(times(&found["phases"]), [0, 2000, 2000, 1000, 0, 0, 15_000]);
    assert_eq!(times(&found["bounds"]), [0, 1000, 17_000, 0, 0, 2000]);
    let wait = &found["device_waits"][0];
    assert_eq!(
        [&found["bound_by"], &wait["name"], &wait["location"]],
        ["device", "aten::item", "train.py(7): log"]
    );
    assert_eq!(["wait_s", "idle_s"].map(|key| us(wait[key].as_f64().unwrap())), [130_000, 27_000]);
    assert_eq!(each(&found["findings"], "kind"), ["device_wait"]);
    assert_eq!(with_device(6)["bound_by"], "other");
}

#[test]
fn a_window_of_steps_has_those_steps_and_no_warm_up_of_its_own() {
    let mut all = vec![USUAL.to_vec(); 20];
    all[10].insert(0, ("checkpoint", 100));
    for is_marked in [true, false] {
        let file = File::of_events(&events(&all, is_marked));
        let window = |steps, last_ns| {
            tickline_query::window(
                &file.inputs(),
                &narrow::Options { window: Window::default(), steps, last_ns },
                None,
            )
        };
        let found = file.analysed(&steps::Options { window: window(Some(10..15), None).unwrap() });
        assert_eq!([&found["warmup_count"], &found["steady_count"], &found["slow"][0]["step"]], [0, 5, 10]);
        assert_eq!(window(None, Some(50_000_000)).unwrap().from, Some(550_000_000));
        assert!(window(Some(70..80), None).unwrap_err().to_string().contains("it has steps 0 to 1"));
    }
}
