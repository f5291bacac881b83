//! The lines of MIOpen's drivers, for scripts that parse them.

use super::{Launch, LaunchMode, LaunchReport};

/// What a convolution computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The output.
    Forward,
    /// The input's gradient.
    BackwardData,
    /// The weights' gradient.
    BackwardWeights,
}

/// A convolution of images. The shapes are those of the forward pass, whatever the direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Convolution {
    /// Which of the three tensors it writes. It reads the other two.
    pub direction: Direction,
    /// Images, channels, height and width.
    pub input: [u64; 4],
    /// Output channels, input channels of a group, height and width.
    pub weights: [u64; 4],
    /// Images, channels, height and width.
    pub output: [u64; 4],
    /// Along the height.
    pub stride: u64,
    /// The size of one number.
    pub element_bytes: u64,
}

fn product(sizes: &[u64]) -> u64 {
    sizes.iter().fold(1, |all, &size| all.saturating_mul(size))
}

impl Convolution {
    /// Two for each use of a weight.
    pub fn flops(&self) -> u64 {
        product(&[2, product(&self.output), product(&self.weights[1..])])
    }

    /// Each tensor is moved once.
    pub fn bytes(&self) -> u64 {
        let tensors = [self.input, self.weights, self.output];
        tensors.iter().fold(0, |sum, shape| sum.saturating_add(self.bytes_of(shape)))
    }

    fn bytes_of(&self, shape: &[u64; 4]) -> u64 {
        product(shape).saturating_mul(self.element_bytes)
    }
}

impl LaunchReport {
    /// The host's time and the device's, as MIOpen has them.
    fn milliseconds(&self, mean: Launch) -> [f64; 2] {
        let wait_s = if self.mode == LaunchMode::WallClock { mean.wait_s } else { 0.0 };
        [mean.enqueue_s + wait_s, mean.device_s].map(|time_s| time_s * 1e3)
    }

    /// What MIOpen's RNN driver prints in this mode, for scripts that parse it. With no launches it is empty.
    ///
    /// Its "wall-clock time" is only the enqueue time, except in [`LaunchMode::WallClock`].
    pub fn miopen_lines(&self) -> String {
        let Ok(mean) = self.mean() else { return String::new() };
        let wall_clock = self.mode == LaunchMode::WallClock;
        let line = |(index, launch): (usize, &Launch)| {
            let (host_ms, gpu_ms) = (launch.enqueue_s * 1e3, launch.device_s * 1e3);
            format!("launch#{index}, host_time= {host_ms:.6} ms, gpu_time= {gpu_ms:.6} ms\n")
        };
        let lines: String = self.launches.iter().enumerate().filter(|_| !wall_clock).map(line).collect();
        let [host_ms, gpu_ms] = self.milliseconds(mean);
        format!("{lines}GPU Kernel Time Elapsed: {gpu_ms:.6} ms\nWall-clock Time Elapsed: {host_ms:.6} ms\n")
    }

    /// What MIOpen's convolution driver prints with `--time 1 --wall 1`. With no launches it is empty.
    ///
    /// `auxiliary_s` is the time of the calls that prepared the launches, and `workspace_query_s` the part of it that
    /// asked for the size of the workspace.
    pub fn miopen_conv_lines(
        &self,
        convolution: &Convolution,
        auxiliary_s: f64,
        workspace_query_s: f64,
    ) -> String {
        let Ok(mean) = self.mean() else { return String::new() };
        let Convolution { direction, input, weights, output, stride, .. } = convolution;
        let (title, name, written) = match direction {
            Direction::Forward => ("Forward", "fwd", output),
            Direction::BackwardData => ("Backward Data", "bwdd", input),
            Direction::BackwardWeights => ("Backward Weights", "bwdw", weights),
        };
        let ([n, c, ..], [.., y, x], [_, k, ho, wo]) = (input, weights, output);
        let (flops, bytes, written) =
            (convolution.flops(), convolution.bytes(), convolution.bytes_of(written));
        let [gflops, gbs] = [flops, bytes].map(|amount| self.per_s(amount as f64).unwrap_or(f64::NAN) / 1e9);
        let ([host_ms, gpu_ms], read) = (self.milliseconds(mean), bytes - written);
        let [auxiliary_ms, query_ms] = [auxiliary_s, workspace_query_s].map(|time_s| time_s * 1e3);
        format!(
            "Wall-clock Time {title} Conv. Elapsed: {host_ms:.6} ms, Auxiliary API calls: {auxiliary_ms:.6} ms (GWSS: {query_ms:.6})\n\
             GPU Kernel Time {title} Conv. Elapsed: {gpu_ms:.6} ms (average)\n\
             stats: name, n, c, ho, wo, y, x, k, flopCnt, bytesRead, bytesWritten, GFLOPs, GB/s, timeMs\n\
             stats: {name}-conv{y}x{x}u{stride}, {n}, {c}, {ho}, {wo}, {y}, {x}, {k}, {flops}, {read}, {written}, {gflops:.0}, {gbs:.0}, {gpu_ms:.6}\n"
        )
    }
}
