//! The phases of a step, by the names of PyTorch's ranges and functions.

use tickline_trace::model::samples::{Function, Language, Origin};
use tickline_trace::model::{Compiled, DeviceWait, Kind, Name, Phase, Role, Stage};

const REGION: &str = "Torch-Compiled Region";

pub fn stage(name: &Name, kind: Kind, is_collective: bool) -> Stage {
    let text = name.name.as_str();
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
    match () {
        () if name.role.section() != Role::Host || starts(&[super::STEP]) => Stage::Unknown,
        () if matches!(kind, Kind::Compilation | Kind::CompilerPhase) => Stage::Is(Phase::Compile),
        () if is_collective || starts(&["c10d::", "_c10d_functional::", "record_param_comms"]) => {
            Stage::Is(Phase::Communication)
        }
        () if matches!(name.category.as_str(), "mpi" | "MPI" | "rccl" | "NCCL") => {
            Stage::Is(Phase::Communication)
        }
        () if starts(&["enumerate(DataLoader)", "enumerate(DataPipe)"]) => Stage::Is(Phase::Data),
        () if starts(&["autograd::engine::"]) => Stage::Is(Phase::Backward),
        // The first profiler had nothing around autograd's nodes.
        () if name.category == "Operator"
            && (text.contains("Backward") || text.ends_with("AccumulateGrad")) =>
        {
            Stage::Is(Phase::Backward)
        }
        () if starts(&["Optimizer.zero_grad#"]) => Stage::Beside(Phase::Optimizer),
        () if starts(&["Optimizer.step#"]) || (starts(&[REGION]) && text.contains(" optimizer: ")) => {
            Stage::Is(Phase::Optimizer)
        }
        () if name.category == "module" || starts(&["nn.Module: ", "DistributedDataParallel.forward"]) => {
            Stage::Is(Phase::Forward)
        }
        () if starts(&["aten::item", "aten::is_nonzero"]) => Stage::Reads,
        () if starts(&["TorchDynamo Cache"]) => Stage::Unknown,
        () if matches!(kind, Kind::Operator | Kind::ScopedOperator) || starts(&["aten::"]) => Stage::Computes,
        () if name.category == "inductor" => Stage::Computes,
        () => of_annotation(text).map_or(Stage::Unknown, Stage::Is),
    }
}

/// A program's own range may be called after its phase.
fn of_annotation(text: &str) -> Option<Phase> {
    let word = Some(text.trim_matches(['#', ' '])).filter(|word| word.len() < 16)?;
    Some(match word.to_lowercase().replace(['_', ' '], "").as_str() {
        "data" | "dataloading" | "dataloader" | "loaddata" | "loadbatch" | "nextbatch" => Phase::Data,
        "forward" => Phase::Forward,
        "backward" => Phase::Backward,
        "optimizer" | "optimizerstep" => Phase::Optimizer,
        _ => return None,
    })
}

pub fn of_function(function: &Function) -> Option<Phase> {
    const BY_FILE: [(&str, Phase); 17] = [
        ("/torch/utils/data/", Phase::Data),
        ("/accelerate/data_loader.py", Phase::Data),
        ("/datasets/", Phase::Data),
        ("/torchdata/", Phase::Data),
        ("/webdataset/", Phase::Data),
        ("/torchvision/io/", Phase::Data),
        ("/torchvision/transforms/", Phase::Data),
        ("/torch/autograd/__init__.py", Phase::Backward),
        ("/torch/autograd/graph.py", Phase::Backward),
        ("/torch/optim/", Phase::Optimizer),
        ("/torch/nn/utils/clip_grad.py", Phase::Optimizer),
        ("/torch/amp/grad_scaler.py", Phase::Optimizer),
        ("/torch/distributed/distributed_c10d.py", Phase::Communication),
        ("/torch/_dynamo/convert_frame.py", Phase::Compile),
        ("/torch/_inductor/compile_fx.py", Phase::Compile),
        ("/torch/nn/functional.py", Phase::Forward),
        ("/torch/nn/parallel/", Phase::Forward),
    ];
    if function.language != Language::Python || function.origin != Origin::Library {
        return None;
    } else if function.name.ends_with("_call_impl") && function.file.ends_with("/torch/nn/modules/module.py")
    {
        return Some(Phase::Forward);
    }
    BY_FILE.into_iter().find(|(part, _)| function.file.contains(part)).map(|(_, phase)| phase)
}

pub fn compiled(name: &Name) -> Option<Compiled> {
    let is_kernel =
        name.category == "inductor" || (name.role == Role::Device && name.name.starts_with("triton_"));
    name.name.starts_with(REGION).then_some(Compiled::Region).or(is_kernel.then_some(Compiled::Kernel))
}

pub fn device_wait(name: &Name) -> Option<DeviceWait> {
    let call = Some(name.name.as_str()).filter(|_| name.role == Role::Runtime)?;
    match () {
        () if call.contains("Synchronize") || matches!(call, "clFinish" | "clWaitForEvents") => {
            Some(DeviceWait::Always)
        }
        () if !call.contains("Memcpy") || call.contains("Graph") => None,
        () if call.contains("Async") => Some(DeviceWait::BeforeAnother),
        () => Some(DeviceWait::Always),
    }
}
