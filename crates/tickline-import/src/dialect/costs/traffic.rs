//! The bytes of the operators that do little but move them.

use super::tensors::{Input, product};

#[derive(Clone, Copy)]
pub enum Traffic {
    /// Element by element, from this many operands. Any further tensor is the result's place.
    Map(usize),
    Compare,
    Copy,
    Fill,
    /// The axes are given at this place.
    Reduce(usize),
    /// Element by element if it has two tensors, and otherwise a reduction.
    Extreme,
    /// It reads all its tensors, and writes one like the largest.
    Pass,
}

/// `name` has no namespace, and no sign of working in place.
pub fn of_operator(name: &str) -> Option<Traffic> {
    Some(match name {
        "abs" | "neg" | "exp" | "expm1" | "log" | "log1p" | "log2" | "sqrt" | "rsqrt" | "reciprocal"
        | "sin" | "cos" | "tan" | "tanh" | "erf" | "sigmoid" | "sign" | "sgn" | "floor" | "ceil"
        | "round" | "relu" | "gelu" | "silu" | "mish" | "elu" | "leaky_relu" | "hardtanh" | "hardswish"
        | "hardsigmoid" | "softplus" | "clamp" | "clamp_min" | "clamp_max" | "threshold" | "bitwise_not"
        | "logical_not" | "nan_to_num" | "tril" | "triu" | "cumsum" | "native_dropout" => Traffic::Map(1),
        "add"
        | "sub"
        | "rsub"
        | "mul"
        | "div"
        | "pow"
        | "remainder"
        | "fmod"
        | "maximum"
        | "minimum"
        | "atan2"
        | "bitwise_and"
        | "bitwise_or"
        | "masked_fill"
        | "gelu_backward"
        | "silu_backward"
        | "tanh_backward"
        | "sigmoid_backward"
        | "threshold_backward"
        | "leaky_relu_backward"
        | "hardtanh_backward"
        | "hardswish_backward"
        | "native_dropout_backward"
        | "mse_loss_backward" => Traffic::Map(2),
        "where" | "lerp" | "addcmul" | "addcdiv" => Traffic::Map(3),
        "eq" | "ne" | "lt" | "le" | "gt" | "ge" | "logical_and" | "logical_or" => Traffic::Compare,
        "copy" => Traffic::Copy,
        "fill" | "zero" | "normal" | "uniform" | "bernoulli" => Traffic::Fill,
        "sum" | "nansum" | "mean" | "prod" | "amax" | "amin" | "argmax" | "argmin" | "all" | "any"
        | "var" | "std" | "logsumexp" => Traffic::Reduce(1),
        "max" | "min" => Traffic::Extreme,
        "norm" | "linalg_vector_norm" => Traffic::Reduce(2),
        "cat"
        | "_softmax"
        | "_log_softmax"
        | "_softmax_backward_data"
        | "_log_softmax_backward_data"
        | "native_layer_norm"
        | "native_layer_norm_backward"
        | "native_group_norm"
        | "native_group_norm_backward"
        | "native_batch_norm"
        | "native_batch_norm_backward"
        | "_native_batch_norm_legit"
        | "cudnn_batch_norm"
        | "cudnn_batch_norm_backward"
        | "miopen_batch_norm"
        | "miopen_batch_norm_backward"
        | "_fused_rms_norm"
        | "_fused_rms_norm_backward" => Traffic::Pass,
        _ => return None,
    })
}

fn read(inputs: &[Input<'_>]) -> f64 {
    inputs.iter().filter_map(Input::bytes).sum()
}

/// The elements of the result of broadcasting.
fn broadcast(operands: &[Input<'_>]) -> f64 {
    let mut sizes = vec![1; operands.iter().map(|operand| operand.sizes.len()).max().unwrap_or(0)];
    for operand in operands {
        let stretched =
            sizes.iter_mut().rev().zip(operand.sizes.iter().rev()).filter(|(size, _)| **size == 1);
        stretched.for_each(|(size, &given)| *size = given);
    }
    product(&sizes)
}

impl Traffic {
    pub fn bytes(self, inputs: &[Input<'_>], is_in_place: bool) -> Option<f64> {
        let (first, leading) = (inputs.first()?, |count: usize| &inputs[..count.min(inputs.len())]);
        let own = first.bytes()?;
        Some(match self {
            Self::Map(count) if is_in_place => read(leading(count)) + own,
            Self::Map(count) => {
                // A scalar does not widen the result.
                let rank = |input: &Input<'_>| Some((!input.sizes.is_empty(), input.element?.bytes));
                let (_, width) = leading(count).iter().filter_map(rank).max()?;
                read(leading(count)) + broadcast(leading(count)) * width as f64
            }
            Self::Compare => read(leading(2)) + broadcast(leading(2)),
            Self::Copy => read(leading(2)),
            Self::Fill => own,
            Self::Reduce(place) => {
                let axes = inputs.get(place).and_then(Input::numbers).filter(|axes| !axes.is_empty());
                let size =
                    |axis: &i64| first.sizes.get(axis.checked_rem_euclid(first.sizes.len() as i64)? as usize);
                let reduced = axes.map_or(first.count(), |axes| {
                    product(&Vec::from_iter(axes.iter().filter_map(size).copied()))
                });
                own + own / reduced.max(1.0)
            }
            Self::Extreme => {
                let is_of_two = inputs.get(1).and_then(Input::bytes).is_some();
                if is_of_two { Self::Map(2) } else { Self::Reduce(1) }.bytes(inputs, is_in_place)?
            }
            Self::Pass => read(inputs) + inputs.iter().filter_map(Input::bytes).fold(0.0, f64::max),
        })
    }
}
