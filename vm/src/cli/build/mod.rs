//! `vm build`, and the start of a tool that it has made.
//!
//! A tool is a copy of `vm` with a [`Bundle`] after its last byte, and with a [`Marker`] that says so.

mod marker;
mod start;

use std::ffi::OsString;
use std::fmt::Display;
use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use clap::Parser;
use kl_vm::tooling::Bundle;

use self::marker::Marker;
pub(crate) use self::start::run_if_built;
use crate::load::new_stack;
use crate::output_files::{is_named_like_script, replace};
use crate::report::{self, reject};

/// Makes one executable that holds a script and its imports, and passes all of its arguments to the script.
#[derive(Parser)]
#[command(name = "vm build", bin_name = "vm build", override_usage = "vm build FILE -o TOOL")]
struct BuildCli {
    /// The script, which must have a `main`
    file: PathBuf,

    /// The executable to write
    #[arg(short, long, value_name = "TOOL")]
    output: PathBuf,
}

/// Returns the exit status.
pub(crate) fn command(words: Vec<OsString>) -> u8 {
    let BuildCli { file, output } = BuildCli::parse_from(words);
    build(&file, &output).err().unwrap_or(0)
}

fn build(file: &Path, tool: &Path) -> Result<(), u8> {
    let refuse = |cause: &dyn Display| report::refuse(format_args!("cannot build {}: {cause}", tool.display()));
    let (bundle, sources) = Bundle::of(file, new_stack).map_err(reject)?;
    let (mut bytes, vm) = read_vm().map_err(|error| refuse(&format_args!("cannot read `vm` itself: {error}")))?;
    check_place(tool, &sources, &vm).map_err(|cause| refuse(&cause))?;
    let bundle = bundle.encode();
    Marker::of(bytes.len(), &bundle).write_into(&mut bytes).map_err(|cause| refuse(&cause))?;
    bytes.extend(bundle);
    replace(tool, &bytes, 0o777, |_| Ok(())).map_err(|error| refuse(&error))
}

fn read_vm() -> io::Result<(Vec<u8>, Metadata)> {
    let (mut file, mut bytes) = (start::open_own_executable()?, Vec::new());
    file.read_to_end(&mut bytes)?;
    Ok((bytes, file.metadata()?))
}

/// Returns the reason if the tool must not take the place of what is at its path.
fn check_place(tool: &Path, sources: &[PathBuf], vm: &Metadata) -> Result<(), &'static str> {
    if let Ok(existing) = fs::metadata(tool) {
        let is_same = |other: &Metadata| (other.dev(), other.ino()) == (existing.dev(), existing.ino());
        if sources.iter().flat_map(fs::metadata).any(|source| is_same(&source)) {
            return Err("that is one of its sources");
        } else if is_same(vm) {
            return Err("that is the `vm` that is running");
        } else if existing.is_dir() {
            return Err("that is a folder");
        } else if !existing.is_file() {
            return Err("that is not a regular file");
        }
    }
    if is_named_like_script(tool) {
        return Err("that is the name of a script");
    }
    Ok(())
}
