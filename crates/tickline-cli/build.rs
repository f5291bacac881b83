//! Builds `libtickline.so` for the command to carry, because `cargo install` installs only executables.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Arguments that link the outer build's zstd, since its C takes longer to compile than any crate.
fn reuse_zstd(target: &str) -> Option<[String; 2]> {
    let folder = env::var("DEP_ZSTD_ROOT").ok()?;
    let settings =
        [r#"rustc-link-lib = ["static=zstd"]"#.into(), format!("rustc-link-search = [{folder:?}]")];
    let built = Path::new(&folder).join("libzstd.a").exists();
    built.then(|| settings.map(|setting| format!("--config=target.{target}.zstd.{setting}")))
}

fn main() {
    let variable = |name: &str| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    // Sharing the outer build's folder would deadlock on its lock.
    let target_folder = PathBuf::from(variable("OUT_DIR")).join("inject");
    let (profile, profile_folder) =
        if variable("PROFILE") == "release" { ("inject", "inject") } else { ("dev", "debug") };
    let library = target_folder.join(variable("TARGET")).join(profile_folder).join("libtickline_inject.so");
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    if env::var_os("CLIPPY_ARGS").is_some() {
        // A linter makes no program, so any file will do.
        return announce(&std::path::absolute("build.rs").expect("there is a working folder"));
    }
    let status = Command::new(variable("CARGO"))
        .args(["build", "--locked", "--manifest-path", "../tickline-inject/Cargo.toml"])
        .args(["--profile", profile, "--target", &variable("TARGET")])
        .args(reuse_zstd(&variable("TARGET")).into_iter().flatten())
        .env("CARGO_TARGET_DIR", &target_folder)
        .env("CARGO_BUILD_BUILD_DIR", &target_folder)
        .env("CARGO_PROFILE_DEV_STRIP", "debuginfo")
        // The outer build's flags, such as `panic=abort` or coverage, must not reach other people's programs.
        .env("CARGO_ENCODED_RUSTFLAGS", "")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()
        .expect("cargo can be run");
    assert!(status.success(), "libtickline.so did not build");
    announce(&library);
}

fn announce(library: &Path) {
    let mut hasher = DefaultHasher::new();
    hasher.write(&fs::read(library).expect("the library was built"));
    println!("cargo::rustc-env=TICKLINE_BUILT_LIBRARY={}", library.display());
    println!("cargo::metadata=LIBRARY={}", library.display());
    println!("cargo::rustc-env=TICKLINE_LIBRARY_HASH={:016x}", hasher.finish());
    let linked = [
        "tickline-inject",
        "tickline",
        "tickline-core",
        "tickline-cpython",
        "tickline-device",
        "tickline-format",
    ];
    for source in linked.iter().flat_map(|name| [format!("{name}/src"), format!("{name}/Cargo.toml")]) {
        println!("cargo::rerun-if-changed=../{source}");
    }
    println!("cargo::rerun-if-changed=../tickline-inject/build.rs");
    println!("cargo::rerun-if-changed=../../Cargo.lock");
}
