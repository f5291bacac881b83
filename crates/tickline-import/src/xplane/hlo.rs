//! Where the instructions of a compiled module came from, by the part of XLA's `hlo.proto` that tells.

use foldhash::HashMap;
use prost::Message;

#[derive(Message)]
struct HloProto {
    #[prost(message, required, tag = "1")]
    module: HloModule,
}

#[derive(Message)]
struct HloModule {
    #[prost(message, repeated, tag = "3")]
    computations: Vec<HloComputation>,
    #[prost(message, required, tag = "17")]
    stack_frame_index: StackFrameIndex,
}

#[derive(Message)]
struct HloComputation {
    #[prost(message, repeated, tag = "2")]
    instructions: Vec<HloInstruction>,
}

#[derive(Message)]
struct HloInstruction {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "7")]
    metadata: OpMetadata,
}

#[derive(Message)]
struct OpMetadata {
    #[prost(string, tag = "1")]
    op_type: String,
    #[prost(string, tag = "2")]
    op_name: String,
    #[prost(string, tag = "3")]
    source_file: String,
    #[prost(int32, tag = "4")]
    source_line: i32,
    #[prost(uint32, tag = "15")]
    stack_frame_id: u32,
}

/// Its ids are places in these lists, from 1.
#[derive(Message)]
struct StackFrameIndex {
    #[prost(string, repeated, tag = "1")]
    file_names: Vec<String>,
    #[prost(message, repeated, tag = "3")]
    file_locations: Vec<FileLocation>,
    #[prost(message, repeated, tag = "4")]
    stack_frames: Vec<StackFrame>,
}

#[derive(Message)]
struct FileLocation {
    #[prost(uint32, tag = "1")]
    file_name_id: u32,
    #[prost(int32, tag = "3")]
    line: i32,
}

#[derive(Message)]
struct StackFrame {
    #[prost(uint32, tag = "1")]
    file_location_id: u32,
}

pub struct Module {
    /// By the name of each instruction.
    origins: HashMap<String, OpMetadata>,
    frames: StackFrameIndex,
}

impl Module {
    pub fn decode(bytes: &[u8]) -> Result<Self, prost::DecodeError> {
        let HloModule { computations, stack_frame_index: frames } = HloProto::decode(bytes)?.module;
        let instructions = computations.into_iter().flat_map(|computation| computation.instructions);
        let known = instructions.filter(|instruction| instruction.metadata.encoded_len() > 0);
        Ok(Self {
            origins: known.map(|instruction| (instruction.name, instruction.metadata)).collect(),
            frames,
        })
    }

    /// The framework's operation, as `NAME:TYPE`.
    pub fn operation(&self, instruction: &str) -> Option<String> {
        let OpMetadata { op_name, op_type, .. } = self.origins.get(instruction)?;
        (!op_name.is_empty()).then(|| format!("{op_name}:{op_type}"))
    }

    /// The line of the program, as `FILE:LINE` without the folder.
    pub fn source(&self, instruction: &str) -> Option<String> {
        fn at<T>(list: &[T], id: u32) -> Option<&T> {
            list.get(id.checked_sub(1)? as usize)
        }
        let (origin, frames) = (self.origins.get(instruction)?, &self.frames);
        let (file, line) = if origin.source_file.is_empty() {
            let frame = at(&frames.stack_frames, origin.stack_frame_id)?;
            let location = at(&frames.file_locations, frame.file_location_id)?;
            (at(&frames.file_names, location.file_name_id)?, location.line)
        } else {
            (&origin.source_file, origin.source_line)
        };
        Some(format!("{}:{line}", file.rsplit('/').next()?))
    }
}
