//! Links the `vm` binary so that it starts sooner. A host's program is not affected.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// A binary at a fixed address needs no relocations, which would write to 150 pages of tables at each start. The heap,
/// the stacks, the libraries and the JIT's code still get random addresses.
const FIXED_ADDRESS: &str = "-no-pie";

/// The unwinder is all that the binary needs of `libgcc_s`, so a copy of it saves loading that library.
const OWN_UNWINDER: &str = "-Wl,--whole-archive,-l:libgcc_eh.a,--no-whole-archive";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is_static = setting("CARGO_CFG_TARGET_FEATURE").split(',').any(|feature| feature == "crt-static");
    // A builder who has chosen a relocation model, such as `pie`, gets the linker's defaults.
    let has_chosen = setting("CARGO_ENCODED_RUSTFLAGS").contains("relocation-model");
    let is_glibc = setting("CARGO_CFG_TARGET_OS") == "linux" && setting("CARGO_CFG_TARGET_ENV") == "gnu";
    if !is_glibc || is_static || has_chosen || setting("CARGO_FEATURE_CLI").is_empty() {
        return;
    }
    for argument in [FIXED_ADDRESS, OWN_UNWINDER] {
        if links_with(argument) {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}

fn setting(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Returns whether the target's linker takes the argument for an empty program.
fn links_with(argument: &str) -> bool {
    let folder = setting("OUT_DIR");
    let source = Path::new(&folder).join("empty.rs");
    let mut rustc = Command::new(setting("RUSTC"));
    rustc.arg(&source).args(["--out-dir", &folder, "--target", &setting("TARGET")]);
    rustc.args(setting("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(["-Cstrip=debuginfo", &format!("-Clink-arg={argument}")]);
    fs::write(&source, "fn main() {}").is_ok() && rustc.output().is_ok_and(|output| output.status.success())
}
