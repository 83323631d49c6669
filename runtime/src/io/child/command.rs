//! What a script asks to run, and its form as the arguments of `execve`.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString, c_char};
use std::fmt::{self, Display};
use std::io;
use std::os::unix::ffi::OsStrExt;

/// Where programs are looked for if there is no `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

#[derive(Default)]
pub struct Command {
    pub program: String,
    pub arguments: Vec<String>,
    /// These variables are added to our environment.
    pub variables: Vec<(String, String)>,
    /// The child's working folder, if it is not ours.
    pub folder: Option<String>,
}

/// A command as C strings, since a new process may not allocate before its `execve`.
pub(super) struct Invocation {
    /// The paths to try, in order.
    pub(super) candidates: Vec<Candidate>,
    pub(super) arguments: StringArray,
    pub(super) environment: StringArray,
    pub(super) folder: Option<CString>,
}

pub(super) struct Candidate {
    pub(super) path: CString,
    /// The arguments with which the shell runs the file, if the system does not know its format.
    pub(super) shell_arguments: Option<StringArray>,
}

/// An array of C strings that ends with a null pointer.
pub(super) struct StringArray {
    _strings: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl Command {
    pub(super) fn invocation(&self) -> io::Result<Invocation> {
        let mut variables = BTreeMap::<OsString, OsString>::from_iter(std::env::vars_os());
        variables.extend(self.variables.iter().map(|(name, value)| (name.into(), value.into())));
        let search_path = variables.get(OsStr::new("PATH")).map_or(DEFAULT_PATH.as_bytes(), |path| path.as_bytes());
        let assignments = variables.iter().map(|(name, value)| [name.as_bytes(), value.as_bytes()].join(&b'='));
        Ok(Invocation {
            candidates: self.candidates(search_path)?,
            arguments: self.arguments_after(&[self.program.as_bytes()])?,
            environment: StringArray::new(assignments)?,
            folder: self.folder.as_deref().map(CString::new).transpose()?,
        })
    }

    fn candidates(&self, search_path: &[u8]) -> io::Result<Vec<Candidate>> {
        if self.program.is_empty() || self.program.contains('/') {
            return Ok(vec![Candidate { path: CString::new(&*self.program)?, shell_arguments: None }]);
        }
        // A search along the script's own `PATH` acts as `env PATH=… program` does, which runs a file without `#!`.
        let may_use_shell = self.variables.iter().any(|(name, _)| name == "PATH");
        let mut candidates = Vec::new();
        for folder in search_path.split(|&byte| byte == b':') {
            let folder = if folder.is_empty() { b"." } else { folder };
            let path = [folder, self.program.as_bytes()].join(&b'/');
            let shell_arguments = may_use_shell.then(|| self.arguments_after(&[b"/bin/sh", &path])).transpose()?;
            candidates.push(Candidate { path: CString::new(path)?, shell_arguments });
        }
        Ok(candidates)
    }

    fn arguments_after(&self, first: &[&[u8]]) -> io::Result<StringArray> {
        StringArray::new(first.iter().copied().chain(self.arguments.iter().map(String::as_bytes)))
    }
}

/// A command displays as the subject of an error.
impl Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.folder {
            Some(folder) => write!(formatter, "{} in {folder}", self.program),
            None => formatter.write_str(&self.program),
        }
    }
}

impl StringArray {
    fn new(items: impl Iterator<Item = impl Into<Vec<u8>>>) -> io::Result<StringArray> {
        let strings = items.map(CString::new).collect::<Result<Vec<_>, _>>()?;
        let pointers = strings.iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect();
        Ok(StringArray { _strings: strings, pointers })
    }

    pub(super) fn as_ptr(&self) -> *const *const c_char {
        self.pointers.as_ptr()
    }
}
