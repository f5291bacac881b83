# shellcheck shell=bash
# Sourced from the repository's root, in place of tools.sh, by the scripts that build for other systems.

source scripts/tools.sh

# for_target TARGET COMMAND...: runs a command whose cargo builds for that target. If this Rust has no standard library
# for it, another builds one.
for_target() (
  # With incremental builds, the other systems take tens of gigabytes.
  export CARGO_BUILD_TARGET=$1 CARGO_TARGET_DIR=$PWD/target/platforms CARGO_INCREMENTAL=0
  if [ ! -d "$(rustc --print target-libdir --target "$1")" ]; then
    conda_packages rust-source --no-deps
    export PATH=$tools/rust-source/bin:$PATH RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std
  fi
  "${@:2}"
)

# cargo's name for a setting of a target, such as CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER.
target_variable() { tr 'a-z-' 'A-Z_' <<<"cargo_target_$1_$2"; }
