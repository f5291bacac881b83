use super::*;

/// With the types and values in one list, as our hooks write them.
fn counted(operator: &str, shapes: &str, inputs: &str) -> (Option<u64>, Option<u64>) {
    of_lists(operator, [shapes, inputs, inputs]).map_or((None, None), |cost| (cost.flop, cost.bytes))
}

#[test]
fn products_count_a_multiply_add_as_two_and_a_bias_as_one() {
    let cases = [
        ("aten::mm", "[[2, 3], [3, 5]]", "[Float, Float]", 60, 4 * (6 + 15 + 10)),
        ("aten::mm", "[[2, 3], [3, 5], [2, 5]]", "[Half, Half, Half]", 60, 2 * (6 + 15 + 10)),
        (
            "aten::addmm",
            "[[5], [2, 3], [3, 5], [], []]",
            "[Float, Float, Float, 1, 1]",
            70,
            4 * (5 + 6 + 15 + 10),
        ),
        ("aten::bmm", "[[7, 2, 3], [7, 3, 5]]", "[Double, Double]", 420, 7 * 8 * 31),
        ("aten::addbmm", "[[2, 5], [7, 2, 3], [7, 3, 5]]", "[Float, Float, Float]", 430, 4 * (20 + 7 * 21)),
        ("aten::mv", "[[2, 3], [3]]", "[Float, Float]", 12, 4 * 11),
        ("aten::dot", "[[3], [3]]", "[Float, Float]", 6, 4 * 7),
        ("aten::_int_mm", "[[2, 3], [3, 5]]", "[Char, Char]", 60, 21 + 40),
        (
            "aten::_scaled_mm",
            "[[2, 3], [3, 5], [], []]",
            "[Float8_e4m3fn, Float8_e4m3fn, Float, Float]",
            60,
            41,
        ),
        ("aten::_grouped_mm", "[[8, 3], [4, 3, 5], [4]]", "[Half, Half, Int]", 240, 2 * (24 + 60 + 40)),
        ("aten::_grouped_mm", "[[4, 2, 3], [3, 20], [4]]", "[Half, Half, Int]", 240, 2 * (24 + 60 + 40)),
    ];
    for (operator, shapes, inputs, flop, bytes) in cases {
        assert_eq!(counted(operator, shapes, inputs), (Some(flop), Some(bytes)), "{operator} {shapes}");
    }
}

#[test]
fn a_causal_mask_leaves_a_triangle() {
    let flop = |queries, keys, causal| {
        let shapes = format!("[[1, 1, {queries}, 8], [1, 1, {keys}, 8], [1, 1, {keys}, 8], [], []]");
        counted(
            "aten::_scaled_dot_product_flash_attention",
            &shapes,
            &format!("[Half, Half, Half, , {causal}]"),
        )
        .0
    };
    let pairs =
        [flop(4, 4, "False"), flop(4, 4, "True"), flop(6, 4, "True"), flop(4, 6, "True"), flop(4, 4, "")];
    assert_eq!(pairs.map(|flop| Some(flop? / 32)), [Some(16), Some(8), Some(16), Some(8), None]);
}

#[test]
fn bytes_follow_broadcasting_types_and_axes() {
    let cases = [
        ("aten::add", "[[4, 1], [5], []]", "[Half, Float, 1]", 8 + 20 + 80),
        ("aten::add", "[[4], [], []]", "[Half, Double, 1]", 8 + 8 + 8),
        ("aten::add", "[[4], [4], [], [4]]", "[Float, Float, 1, Float]", 48),
        ("aten::mul_", "[[4], [4]]", "[Half, Float]", 8 + 16 + 8),
        ("aten::eq", "[[4], []]", "[Long, 0]", 36),
        ("aten::copy_", "[[4], [4], []]", "[Half, Float, False]", 24),
        ("aten::zero_", "[[4]]", "[Float]", 16),
        ("aten::sum", "[[4, 5], [], []]", "[Float, [-1], False]", 80 + 16),
        ("aten::sum", "[[4, 5], []]", "[Float, ]", 84),
        ("aten::_softmax", "[[4, 5], [], []]", "[Float, 1, False]", 160),
        ("aten::_foreach_add_", "[[], []]", "[Float * 10, Float * 10]", 120),
    ];
    for (operator, shapes, inputs, bytes) in cases {
        assert_eq!(counted(operator, shapes, inputs), (None, Some(bytes)), "{operator} {shapes}");
    }
}

#[test]
fn what_a_trace_does_not_say_is_not_guessed() {
    assert_eq!(counted("aten::mm", "[[2, 3], [3, 5]]", ""), (Some(60), None));
    let image = "[[1, 3, 8, 8], [4, 3, 3, 3], [], [], [], [], [], [], []]";
    let unknown = [
        ("aten::mm", "[[2, 3], [3, 5]]", "[?, ?]"),
        ("aten::mm", "[[], []]", "[Float, Float]"),
        ("aten::mm", "[[2, -3], [3, 5]]", "[Float, Float]"),
        ("aten::add", "[[4], [4]]", ""),
        ("aten::cat", "[[[4], [4]], []]", r#"["TensorList", "Scalar"]"#),
        ("aten::convolution", image, "[Float, Float]"),
        ("aten::convolution", image, "[Float, Float, , [0], [0], [1], False, [0], 1]"),
        ("aten::linear", "[[2, 3], [5, 3]]", "[Float, Float]"),
    ];
    for (operator, shapes, inputs) in unknown {
        assert_eq!(counted(operator, shapes, inputs), (None, None), "{operator} {shapes} {inputs}");
    }
}

#[test]
fn an_onnx_product_counts_the_weight_that_it_does_not_list() {
    let args = serde_json::json!({
        "op_name": "MatMul", "input_type_shape": [{"float": [2, 3]}], "output_type_shape": [{"float": [2, 5]}],
    });
    let cost = of_args("dense_kernel_time", args.as_object().unwrap()).unwrap();
    assert_eq!((cost.flop, cost.bytes), (Some(60), Some(4 * 31)));
}
