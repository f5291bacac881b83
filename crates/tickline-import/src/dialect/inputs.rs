//! An operator's shapes, from one argument or from those that describe each input apart.

use serde_json::Value;
use tickline_trace::model::Args;

/// A shape in one spelling, `[[2, 3], []]`, however the file is laid out.
pub fn spelled(text: String) -> String {
    if !text.starts_with('[') {
        return text;
    }
    text.split_ascii_whitespace().collect::<String>().replace(',', ", ")
}

/// The shapes in either form, in that spelling.
pub fn shapes_in(args: &Args) -> Option<String> {
    let whole = ["Input Dims", "Input dims", "shape"].into_iter().find_map(|key| args.get(key));
    whole.map(text_of).or_else(|| shapes(args)).map(spelled)
}

/// A text as it is, and anything else as JSON.
pub fn text_of(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// The shapes as a list of lists, if every input has one.
pub fn shapes(args: &Args) -> Option<String> {
    let shapes = args.get("input_type_shape").map_or_else(|| of_mindspore(args), of_onnx_runtime)?;
    Some(format!("[{}]", shapes.join(",")))
}

/// `[{"float": [3, 2]}]`
fn of_onnx_runtime(inputs: &Value) -> Option<Vec<String>> {
    inputs.as_array()?.iter().map(|input| list(input.as_object()?.values().next()?)).collect()
}

/// `"input_0": {"shape": "3,2"}`
fn of_mindspore(args: &Args) -> Option<Vec<String>> {
    let numbered =
        |(key, input): (&String, _)| Some((key.strip_prefix("input_")?.parse::<u32>().ok()?, input));
    let mut inputs: Vec<(u32, &Value)> = args.iter().filter_map(numbered).collect();
    inputs.sort_by_key(|&(number, _)| number);
    let shapes: Option<Vec<_>> = inputs.into_iter().map(|(_, input)| list(input.get("shape")?)).collect();
    shapes.filter(|shapes| !shapes.is_empty())
}

fn list(shape: &Value) -> Option<String> {
    match shape {
        Value::Array(_) => Some(shape.to_string()),
        Value::String(sizes) => Some(format!("[{}]", sizes.trim_matches(['[', ']']))),
        _ => None,
    }
}
