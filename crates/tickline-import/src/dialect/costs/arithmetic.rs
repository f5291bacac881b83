//! The FLOP and bytes of products, convolutions and attention. A multiply-add counts as two.

use tickline_trace::model::cost::{Cost, NumberType};

use super::tensors::{Input, product};

/// `written` counts the elements of all results, which are of the type of `like`.
fn cost<'a>(
    flop: f64,
    like: &Input<'_>,
    read: impl IntoIterator<Item = &'a Input<'a>>,
    written: f64,
) -> Cost {
    let read = read.into_iter().filter_map(Input::bytes).sum::<f64>();
    let is_complex = like.element.is_some_and(|element| element.is_complex());
    Cost {
        flop: Some((if is_complex { 4.0 * flop } else { flop }) as u64),
        bytes: like.element.map(|element| {
            // Narrower numbers are summed into wider ones.
            let width = match element.number_type {
                Some(NumberType::Int8) => 4,
                _ => element.bytes.max(2),
            };
            (read + written * width as f64) as u64
        }),
        number_type: like.element.and_then(|element| element.number_type),
        ..Cost::default()
    }
}

/// The factors are at `first` and after it. An input before them is added to the result.
pub fn matrix_product(inputs: &[Input<'_>], first: usize, sums_batches: bool) -> Option<Cost> {
    let [left, right] = inputs.get(first..)?.first_chunk()?;
    let (inner, outer) = left.sizes.split_last()?;
    let columns = if let [.., _, columns] = right.sizes[..] { columns as f64 } else { 1.0 };
    // Where only one factor is grouped, each row or column of the other belongs to one group.
    let rows = match (outer, right.sizes.len()) {
        ([_, rows], 2) => *rows as f64,
        _ => product(outer),
    };
    let results = columns * if sums_batches { *outer.last()? as f64 } else { rows };
    let is_packed = left.element.is_some_and(|element| element.number_type == Some(NumberType::Float4));
    let multiplies = rows * columns * *inner as f64 * if is_packed { 2.0 } else { 1.0 };
    (!right.sizes.is_empty())
        .then(|| cost(2.0 * multiplies + first as f64 * results, left, &inputs[..first + 2], results))
}

/// Where a convolution has its settings among its inputs.
#[derive(Clone, Copy)]
pub struct Settings {
    pub stride: usize,
    pub padding: usize,
    pub dilation: usize,
    /// Followed by the output's padding and the groups, if it can be transposed.
    pub transposed: Option<usize>,
}

/// The image and the weight come first. Adding a bias does not count.
pub fn convolution(inputs: &[Input<'_>], at: Settings) -> Option<Cost> {
    let [image, weight] = inputs.first_chunk()?;
    let ([batch, _, extents @ ..], [first, second, kernel @ ..]) = (&image.sizes[..], &weight.sizes[..])
    else {
        return None;
    };
    let along = |place: usize, axis: usize| {
        let numbers = inputs.get(place)?.numbers()?;
        numbers.get(axis).or(numbers.first()).map(|&number| number as f64)
    };
    let transposed = match at.transposed {
        Some(place) => inputs.get(place)?.flag()?.then_some(place),
        None => None,
    };
    let extent = |(axis, (&size, &kernel)): (usize, (&u64, &u64))| {
        let [stride, padding, dilation] =
            [at.stride, at.padding, at.dilation].map(|place| along(place, axis));
        let (size, reach) = (size as f64, dilation? * (kernel as f64 - 1.0) - 2.0 * padding?);
        Some(
            1.0 + match transposed {
                Some(place) => (size - 1.0) * stride? + reach + along(place + 1, axis)?,
                None => ((size - reach - 1.0) / stride.filter(|&stride| stride > 0.0)?).floor(),
            },
        )
    };
    let positions = extents.iter().zip(kernel).enumerate().map(extent).product::<Option<f64>>()?;
    let channels =
        transposed.map_or(Some(*first as f64), |place| Some(*second as f64 * along(place + 2, 0)?))?;
    let results = *batch as f64 * channels * positions;
    let flop = 2.0 * product(&weight.sizes[1..]) * if transposed.is_some() { image.count() } else { results };
    (extents.len() == kernel.len()).then(|| cost(flop, weight, inputs, results))
}

/// Each of the image's and the weight's gradients costs what the forward pass did.
pub fn convolution_backward(inputs: &[Input<'_>]) -> Option<Cost> {
    let [gradient, image, weight, _, _, _, _, transposed, _, _, wanted, ..] = inputs else { return None };
    let [of_image, of_weight, _] = wanted.flags()?[..] else { return None };
    let forward =
        2.0 * product(weight.sizes.get(1..)?) * if transposed.flag()? { image } else { gradient }.count();
    let parts =
        [of_image.then_some((weight, image)), of_weight.then_some((image, weight))].into_iter().flatten();
    let (read, written) = (parts.clone().map(|(read, _)| read), parts.clone().map(|(_, like)| like.count()));
    Some(cost(forward * parts.count() as f64, weight, read.chain([gradient]), written.sum()))
}

/// The query, key and value come first or, going backward, after the gradient. `causal` is the place of that flag.
pub fn attention(inputs: &[Input<'_>], causal: usize, is_backward: bool) -> Option<Cost> {
    let [query, key, value] = inputs.get(usize::from(is_backward)..)?.first_chunk()?;
    let ([heads @ .., queries, depth], [.., keys, _], [.., value_depth]) =
        (&query.sizes[..], &key.sizes[..], &value.sizes[..])
    else {
        return None;
    };
    let [queries, keys, depth, value_depth] = [queries, keys, depth, value_depth].map(|&size| size as f64);
    // A causal mask leaves a triangle, and whole rows for any queries beyond the last key.
    let square = queries.min(keys);
    let pairs = if inputs.get(causal)?.flag()? { (queries - square / 2.0) * square } else { queries * keys };
    // The backward pass works the scores out again.
    let (depths, written) = match is_backward {
        true => (3.0 * depth + 2.0 * value_depth, query.count() + key.count() + value.count()),
        false => (depth + value_depth, product(heads) * queries * value_depth),
    };
    Some(cost(2.0 * product(heads) * pairs * depths, query, inputs, written))
}
