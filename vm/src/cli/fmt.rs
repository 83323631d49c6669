//! `vm fmt`: formats files in place, or standard input to standard output.

use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::Parser;
use kl_vm::tooling::{self, MAX_SOURCE_BYTES};

use crate::load::new_stack;
use crate::output_files;
use crate::report::{REJECTED, print, refuse, reject};
use crate::script_files::scripts;

/// The exit status of `--check` if a file would change.
const UNFORMATTED: u8 = 1;

/// Formats kl files in place, in the one style that there is.
#[derive(Parser)]
#[command(name = "vm fmt", bin_name = "vm fmt")]
struct FmtCli {
    /// Change nothing, list the files that would change, and exit with 1 if there are any
    #[arg(long)]
    check: bool,

    /// Files, folders to search for .kl files, or - to format standard input to standard output
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
}

/// Returns the exit status. A file that fails does not stop the others.
pub(crate) fn command(words: Vec<OsString>) -> u8 {
    let FmtCli { check, paths } = FmtCli::parse_from(words);
    let mut status = 0;
    let mut note = |done: Result<(), u8>| status = status.max(done.err().unwrap_or(0));
    for path in &paths {
        if path.as_os_str() == "-" {
            note(format_input(check));
            continue;
        }
        for file in scripts(path) {
            note(file.and_then(|file| format_file(&file, check)));
        }
    }
    status
}

fn format_input(check: bool) -> Result<(), u8> {
    let name = "<stdin>";
    let (text, formatted) = read_and_format(name, Ok(io::stdin()))?;
    match check {
        true if formatted == text => Ok(()),
        true => list(name),
        false if print(&formatted) == 0 => Ok(()),
        false => Err(REJECTED),
    }
}

fn format_file(path: &Path, check: bool) -> Result<(), u8> {
    let name = path.display().to_string();
    // A pipe or a device cannot be replaced, and opening one may wait for ever.
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return Err(refuse(format_args!("{name} is not a regular file\nhelp: `vm fmt -` reads standard input")));
    }
    let (text, formatted) = read_and_format(&name, File::open(path))?;
    match check {
        _ if formatted == text => Ok(()),
        true => list(&name),
        false => replace(path, &formatted).map_err(|error| refuse(format_args!("cannot write {name}: {error}"))),
    }
}

/// Returns the text as it is, and formatted.
fn read_and_format(name: &str, source: io::Result<impl Read>) -> Result<(String, String), u8> {
    let mut bytes = Vec::new();
    let read = source.and_then(|source| source.take(MAX_SOURCE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| refuse(format_args!("cannot read {name}: {error}")))?;
    let text = match String::from_utf8(bytes) {
        Ok(text) => text,
        // The read may have ended inside a character. The formatter refuses such a text for its size.
        Err(error) if error.as_bytes().len() > MAX_SOURCE_BYTES => String::from_utf8_lossy(error.as_bytes()).into(),
        Err(error) => {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.split(|&byte| byte == b'\n').count();
            return Err(refuse(format_args!("{name}:{line}: the file is not valid UTF-8\nhelp: save it as UTF-8")));
        }
    };
    let formatted = tooling::format(name, &text, new_stack).map_err(reject)?;
    Ok((text, formatted))
}

fn list(name: &str) -> Result<(), u8> {
    print(&format!("{name}\n"));
    Err(UNFORMATTED)
}

/// Gives a file a new text, with the permissions that it had.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let metadata = fs::metadata(path)?;
    // A rename asks only for the right to change the folder, so the file's own protection is tested here.
    if metadata.permissions().readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    OpenOptions::new().write(true).open(path)?;
    output_files::replace(path, text.as_bytes(), 0o600, |copy| {
        keep_owner(copy, &metadata);
        copy.set_permissions(metadata.permissions())
    })
}

/// Only root can give a file away, and others can choose only among their own groups. What is refused is left.
fn keep_owner(copy: &File, original: &fs::Metadata) {
    use std::os::unix::fs::{MetadataExt, fchown};
    _ = fchown(copy, None, Some(original.gid()));
    _ = fchown(copy, Some(original.uid()), None);
}
