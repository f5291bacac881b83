//! The colour of a site that was not given one.

/// 64-bit FNV-1a. Unlike the standard hashers, it is the same in every build.
pub const fn stable_hash(bytes: &[u8]) -> u64 {
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    let mut index = 0;
    while index < bytes.len() {
        hash = (hash ^ bytes[index] as u64).wrapping_mul(0x100_0000_01b3);
        index += 1;
    }
    hash
}

/// Opaque ARGB whose hue comes from the name.
pub fn of_name(name: &[u8]) -> u32 {
    const SATURATION: f64 = 0.9;
    const VALUE: f64 = 0.85;
    let hue = (f64::from(stable_hash(name) as u16) / 65_535.0 + 1.0 / 1.61803).fract();
    let channel = |offset: f64| {
        let sector = (offset + hue * 6.0) % 6.0;
        let level = VALUE * (1.0 - SATURATION * sector.min(4.0 - sector).clamp(0.0, 1.0));
        (level * 255.0) as u8
    };
    u32::from_be_bytes([0xff, channel(5.0), channel(3.0), channel(1.0)])
}
