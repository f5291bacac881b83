//! What `memory` found on each device, cut to size.

use super::contents::SizeBudget;
use crate::common::finding::FindingKind;
use crate::memory::{DeviceMemory, Memory, MemoryPoint};

const MOST_HOLDERS: usize = 64;
const MOST_POINTS: usize = 512;

/// Those that a finding is about come first, and then the fullest.
pub fn devices(memory: &Memory, budget: &mut SizeBudget) -> Vec<DeviceMemory> {
    let mut all = Vec::from_iter(&memory.devices);
    let grows = memory.findings.iter().any(|finding| finding.kind == FindingKind::MemoryGrowth);
    all.sort_by_key(|device| (device.failure.is_none(), grows && device.growth.is_none()));
    let shown = budget.first(&all, 32, "devices with tensors", "fullest");
    let [holders, points] = [MOST_HOLDERS, MOST_POINTS].map(|most| budget.limits.of(most));
    let mut is_cut = false;
    let cut = |device: &DeviceMemory| {
        let highest = |together: &[MemoryPoint]| MemoryPoint {
            bytes: together.iter().map(|point| point.bytes).max().unwrap_or(0),
            ..together[0]
        };
        let curve = device.curve.chunks(device.curve.len().div_ceil(points).max(1)).map(highest).collect();
        // The curve shows how the steps grow.
        let mut device = DeviceMemory { curve, steps: Vec::new(), ..device.clone() };
        let lists = [
            Some(&mut device.at_peak),
            device.growth.as_mut().map(|growth| &mut growth.holders),
            device.failure.as_mut().map(|failure| &mut failure.holders),
        ];
        for list in lists.into_iter().flatten() {
            is_cut |= list.len() > holders;
            list.truncate(holders);
        }
        device
    };
    let shown = shown.into_iter().map(cut).collect();
    budget
        .coarsened
        .extend(is_cut.then(|| format!("A list of live tensors has its {holders} largest rows.")));
    shown
}
