//! Tests of what a host asks of the compiler, with a loader in memory and a small library of their own.

mod allowed_modules;
mod exports;
mod host_modules;

use std::io;
use std::path::{Path, PathBuf};

use crate::bytecode::{Function, Native, Program};
use crate::{Compiled, HostModule, LibraryFile, Loader, Rejected, Request, Roots};

const PRELUDE: &str = "
    pub enum Option<T> { None, Some(T) }
    pub struct Error { kind: string, message: string }
    pub struct Task<T>;
    pub struct Mailbox<T>;
    impl string { fn len(self) -> int; }
";

const MODULES: [LibraryFile; 3] = [
    LibraryFile { name: "http", text: "import net;\npub fn get() -> int { net.connect() }" },
    LibraryFile { name: "net", text: "pub enum Family { Four, Six } pub fn connect() -> int;" },
    LibraryFile { name: "os", text: "pub fn exit(status: int);" },
];

const NATIVES: [&str; 6] = ["host.call", "host.wait", "net.connect", "os.exit", "spawn", "string.len"];

/// A host's choices, and the files of its script. The root is `main.kl`.
#[derive(Default)]
struct Host {
    files: Vec<(&'static str, String)>,
    modules: Vec<HostModule>,
    refused: &'static [&'static str],
}

impl Loader for Host {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let (_, text) = self.files.iter().find(|(name, _)| path == *name).ok_or(io::ErrorKind::NotFound)?;
        Ok(text.clone().into_bytes())
    }

    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.into())
    }

    fn prelude(&self) -> &[LibraryFile] {
        &[LibraryFile { name: "core", text: PRELUDE }]
    }

    fn modules(&self) -> &[LibraryFile] {
        &MODULES
    }

    fn host_modules(&self) -> &[HostModule] {
        &self.modules
    }

    fn is_allowed(&self, module: &str) -> bool {
        !self.refused.contains(&module)
    }
}

fn script(text: &str) -> Host {
    Host::default().file("main.kl", text)
}

impl Host {
    fn file(mut self, name: &'static str, text: &str) -> Host {
        self.files.push((name, text.into()));
        self
    }

    fn module(mut self, name: &str, text: &str) -> Host {
        self.modules.push(HostModule { name: name.into(), text: text.into() });
        self
    }

    fn refuse(self, refused: &'static [&'static str]) -> Host {
        Host { refused, ..self }
    }

    fn compile(&self) -> Result<Compiled, Box<Rejected>> {
        // Each native claims to take its arguments, to show that those of a host function are lent regardless.
        let natives = |name: &str| {
            let name = NATIVES.into_iter().find(|&native| native == name)?;
            let takes = if name == "string.len" { 0 } else { u32::MAX };
            Some(Native { name, takes, can_fail: true, is_step: false, intrinsic: None })
        };
        crate::compile(&Request {
            root: Path::new("main.kl"),
            loader: self,
            natives: &natives,
            new_stack: |bytes, run| stacker::grow(bytes, run),
            roots: Roots::Exports,
            weave: true,
            simulate: false,
            durable: None,
            stoppable: true,
            warn: true,
            passes: crate::Passes::ALL,
        })
    }

    #[track_caller]
    fn program(&self) -> Program {
        match self.compile() {
            Ok(compiled) => compiled.program,
            Err(rejected) => panic!("{}", rejected.diagnostics[0].render(&rejected.sources, false)),
        }
    }

    /// Returns the only error as `path:line:column: message`, with ` | ` before each line of help.
    #[track_caller]
    fn error(&self) -> String {
        let rejected = self.compile().err().expect("the script has an error");
        let [error] = &rejected.diagnostics[..] else { panic!("{:#?}", rejected.diagnostics) };
        let place = error.location(&rejected.sources).expect("the error has a place");
        let help: String = error.help_lines().iter().map(|line| format!(" | {line}")).collect();
        format!("{}:{}:{}: {}{help}", place.path, place.line, place.column, error.message())
    }
}

fn function<'p>(program: &'p Program, name: &str) -> &'p Function {
    program.functions.iter().find(|function| function.name == name).expect("the program has the function")
}

#[test]
fn an_error_about_a_missing_root_has_no_location() {
    let rejected = Host::default().compile().err().unwrap();
    assert_eq!(rejected.diagnostics[0].message(), "cannot read main.kl: no such file");
    assert!(rejected.diagnostics[0].location(&rejected.sources).is_none());
}
