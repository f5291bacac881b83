//! A Python process's memory. The first byte is the version, and the rest repeats at every address.

#![no_main]

use tickline_cpython::layout::{Layout, TABLE_BYTES};
use tickline_cpython::owners::Surroundings;
use tickline_sampler::frames::MAX_FRAMES;
use tickline_sampler::os::memory::Memory;
use tickline_sampler::python::Interpreter;

const TID: u32 = 7;
/// What an image is mapped within.
const ADDRESSES: u64 = 1 << 20;

struct Image<'a>(&'a [u8]);

impl Memory for Image<'_> {
    fn read_all(&self, pieces: &mut [(u64, &mut [u8])]) -> bool {
        pieces.iter_mut().all(|(address, buffer)| {
            let is_mapped = address.saturating_add(buffer.len() as u64) <= ADDRESSES;
            let (mut rest, mut start) = (&mut **buffer, *address as usize % self.0.len());
            while is_mapped && !rest.is_empty() {
                let part = rest.split_off_mut(..rest.len().min(self.0.len() - start)).unwrap();
                part.copy_from_slice(&self.0[std::mem::take(&mut start)..][..part.len()]);
            }
            is_mapped
        })
    }
}

/// From 3.13 the image also gives the layout, by the table at its start.
fn layout(minor: u8, image: &[u8]) -> Option<Layout> {
    Layout::new(0x0300_05f0 | u64::from(minor) << 16, &image[..image.len().min(TABLE_BYTES)])
}

/// One thread with three frames, in 3.10, 3.11, 3.12 or free-threaded 3.14.
fn seed(minor: u8) -> Vec<u8> {
    let mut image = vec![0; 4096];
    let put = |image: &mut [u8], address: usize, words: &[usize]| {
        let bytes: Vec<_> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
        image[address..][..bytes.len()].copy_from_slice(&bytes);
    };
    if minor == 14 {
        put(&mut image, 0, &[usize::from_ne_bytes(*b"xdebugpy"), 0x030e_05f0, 1, 900, 0, 808]);
        put(&mut image, 8 * 6, &[99, 0, 0, 8, 0, 0, 0, 0, 0, 0, 16]);
        put(&mut image, 8 * 22, &[200, 0, 8, 16, 72, 152, 160, 0, 0, 88, 8, 0, 56, 80, 78, 64, 72]);
        put(&mut image, 8 * 39, &[240, 128, 136, 144, 152, 84, 0, 0, 0, 232, 224, 32, 24]);
        put(&mut image, 8 * 74, &[56, 32, 48, 80, 48, 32, 56]);
    }
    let Layout { first_interpreter, first_thread, thread, frame, code, object, .. } =
        layout(minor, &image).unwrap();
    let [interpreter, state, pthread, frames, function, class, name, table, c_frame] =
        [896, 1024, 1024 - 0x30, 1536, 2048, 2560, 2688, 2816, 3072];
    let mut set = |object, offset: usize, word| put(&mut image, object + offset, &[word]);
    set(0, first_interpreter, interpreter);
    set(interpreter, first_thread, state);
    set(state, thread.pthread, pthread);
    set(state, thread.native_id.unwrap_or(0), TID as usize);
    set(if matches!(minor, 11 | 12) { c_frame } else { state }, thread.current_frame, frames + 256);
    if minor < 13 {
        set(state, thread.c_frame, c_frame);
        set(c_frame, thread.previous_c_frame, state + 264);
    }
    for address in [frames, frames + 128, frames + 256] {
        set(address, frame.previous, if address == frames { 0 } else { address - 128 });
        set(address, frame.code, function);
        set(address, frame.instruction, if minor == 10 { 1 } else { function + code.bytecode + 2 });
    }
    set(frames, frame.is_entry.unwrap_or(frame.owner), if minor == 10 { 0 } else { 3 });
    let fields = [(object.head - 8, class), (object.head, 4), (code.first_line, 1), (code.line_table, table)];
    for (offset, word) in fields.into_iter().chain([(code.name, name), (code.file, name)]) {
        set(function, offset, word);
    }
    set(class, object.head + 8, name + object.ascii);
    set(name, object.head, 4);
    set(name, object.head + 16, 0b11001 << object.kind_bit);
    set(name, object.ascii, usize::from_ne_bytes(*b"code\0\0\0\0"));
    set(table, object.head, 4);
    set(table, object.head + 16, 0x02e9_02e8);
    assert!(frames_in(minor, &image) >= 2, "the seed of 3.{minor} has no frames");
    [&[minor], &image[..]].concat()
}

fn frames_in(minor: u8, image: &[u8]) -> usize {
    let Some(layout) = layout(minor, image) else { return 0 };
    let surroundings = Surroundings::new("/nowhere".into(), "/nowhere".into(), &[]);
    let (mut python, memory) = (Interpreter::new(layout, 0, surroundings), &Image(image));
    // The second time uses what was kept.
    let [_, stack] = [(); 2].map(|()| python.stack(memory, TID));
    python.wait(memory, &stack);
    stack.position.holds(memory);
    assert!(stack.frames.len() <= MAX_FRAMES);
    assert!(stack.entries.iter().all(|entry| entry.first < stack.frames.len()));
    stack.frames.len()
}

libfuzzer_sys::fuzz_target!(init: tickline_fuzz::write_seeds([10, 11, 12, 14].into_iter().map(seed)), |input: &[u8]| {
    if let [minor, image @ ..] = input && !image.is_empty() {
        frames_in(*minor, image);
    }
});
