//! What a script asks to run, and its form as the arguments of `execve`.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::fmt::{self, Display};
use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;

use crate::io::errors;
use crate::io::names::to_system;
use crate::sys::children::{Candidate, Invocation, SHELL, StringArray};

/// Where programs are looked for if there is no `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

#[derive(Default)]
pub struct Command {
    pub program: String,
    pub arguments: Vec<String>,
    /// These variables are added to the environment that the child inherits.
    pub variables: Vec<(String, String)>,
    /// The child's working folder, if it differs from the process's own.
    pub folder: Option<String>,
}

impl Command {
    pub(super) fn invocation(&self) -> io::Result<Invocation> {
        let mut variables = BTreeMap::<OsString, OsString>::from_iter(std::env::vars_os());
        // Programs such as `make` trust this variable to name their working folder.
        if let Some(Ok(folder)) = self.folder.as_deref().map(|folder| fs::canonicalize(to_system(folder))) {
            variables.insert("PWD".into(), folder.into());
        }
        variables.extend(self.variables.iter().map(|(name, value)| (name.into(), to_system(value))));
        let search_path = variables.get(OsStr::new("PATH")).map_or(DEFAULT_PATH.as_bytes(), |path| path.as_bytes());
        let assignments = variables.iter().map(|(name, value)| [name.as_bytes(), value.as_bytes()].join(&b'='));
        Ok(Invocation {
            candidates: self.candidates(search_path)?,
            arguments: self.arguments_after(&[&system_bytes(&self.program)])?,
            environment: StringArray::new(assignments)?,
            folder: self.folder.as_deref().map(system_bytes).map(CString::new).transpose()?,
        })
    }

    /// Names the folder if that is why a child has failed to start, since the child reports only a number.
    pub(super) fn explain(&self, error: io::Error) -> io::Error {
        let Some(folder) = &self.folder else { return error };
        match fs::metadata(to_system(&format!("{folder}/."))) {
            Ok(_) => error,
            Err(cause) => errors::nested("enter", folder, &cause),
        }
    }

    fn candidates(&self, search_path: &[u8]) -> io::Result<Vec<Candidate>> {
        if self.program.is_empty() || self.program.contains('/') {
            return Ok(vec![Candidate { path: CString::new(system_bytes(&self.program))?, shell_arguments: None }]);
        }
        // A search along the script's own `PATH` acts as `env PATH=… program` does, which runs a file without `#!`.
        let may_use_shell = self.variables.iter().any(|(name, _)| name == "PATH");
        let mut candidates = Vec::new();
        for folder in search_path.split(|&byte| byte == b':') {
            let folder = if folder.is_empty() { b"." } else { folder };
            let path = [folder, &system_bytes(&self.program)].join(&b'/');
            let shell_arguments =
                may_use_shell.then(|| self.arguments_after(&[SHELL.to_bytes(), &path])).transpose()?;
            candidates.push(Candidate { path: CString::new(path)?, shell_arguments });
        }
        Ok(candidates)
    }

    fn arguments_after(&self, first: &[&[u8]]) -> io::Result<StringArray> {
        StringArray::new(
            first.iter().map(|word| word.to_vec()).chain(self.arguments.iter().map(|word| system_bytes(word))),
        )
    }
}

fn system_bytes(text: &str) -> Vec<u8> {
    to_system(text).into_encoded_bytes()
}

/// A command displays as the subject of an error message.
impl Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.folder {
            Some(folder) => write!(formatter, "{} in {folder}", self.program),
            None => formatter.write_str(&self.program),
        }
    }
}
