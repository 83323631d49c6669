//! The settings with which a host compiles scripts.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use kl_compiler::{Diagnostic, HostModule, LibraryFile, Loader, Request, Roots, Sources};

use super::diagnostic::CompileError;
use super::loader::{FileSource, HostLoader, ReadFile};
use super::module::Module;
use super::program::Program;
use super::signatures::bind_host_functions;
use crate::engines::{Backend, COMPILE_AFTER, Executable};
use crate::image::Image;
use crate::library::{MODULES, new_stack, request};

/// Compiles scripts, and decides what they may import.
///
/// A new compiler allows every standard module and offers no module of the host's.
#[derive(Clone, Default)]
pub struct Compiler {
    modules: Vec<Module>,
    allowed: Option<Vec<String>>,
    loader: Option<Arc<ReadFile>>,
    is_interpreted: bool,
    compiles_at_once: bool,
}

impl Compiler {
    /// Makes a compiler with the default settings.
    pub fn new() -> Compiler {
        Compiler::default()
    }

    /// Offers a module to scripts. It hides a standard module of the same name, and replaces an earlier one of the host's.
    #[must_use]
    pub fn module(mut self, module: Module) -> Compiler {
        self.modules.retain(|other| other.name() != module.name());
        self.modules.push(module);
        self
    }

    /// Lets scripts import only these standard modules. The prelude and the host's modules are always there.
    ///
    /// Without `fs`, `http.file`, the server's `Tls` and `unix:` addresses throw `io` with the code `denied`.
    #[must_use]
    pub fn standard_modules(mut self, names: &[&str]) -> Compiler {
        self.allowed = Some(names.iter().map(ToString::to_string).collect());
        self
    }

    /// Has every file come from `read`, and none from the file system.
    ///
    /// The path of an import is joined to the folder of the file that imports it, and `.` and `..` are resolved by their
    /// text. A script can still write an absolute path, or one that starts with `..`.
    #[must_use]
    pub fn loader(mut self, read: impl Fn(&Path) -> io::Result<String> + Send + Sync + 'static) -> Compiler {
        self.loader = Some(Arc::new(read));
        self
    }

    /// Compiles a script from its text. `name` is the path that messages show and that imports are relative to. Without
    /// a [loader](Compiler::loader), the script can import no file.
    pub fn compile(&self, name: impl AsRef<Path>, source: &str) -> Result<Program, CompileError> {
        self.compile_root(name.as_ref(), Some(source), FileSource::Nothing)
    }

    /// Compiles a file and the files that it imports. Without a [loader](Compiler::loader), they come from the file system.
    pub fn compile_file(&self, path: impl AsRef<Path>) -> Result<Program, CompileError> {
        self.compile_root(path.as_ref(), None, FileSource::FileSystem)
    }

    pub(crate) fn without_jit(self) -> Compiler {
        Compiler { is_interpreted: true, ..self }
    }

    pub(crate) fn compiling_at_once(self) -> Compiler {
        Compiler { compiles_at_once: true, ..self }
    }

    fn compile_root(&self, root: &Path, text: Option<&str>, default: FileSource<'_>) -> Result<Program, CompileError> {
        self.check_allowed_names()?;
        let host_module = |module: &Module| HostModule { name: module.name().into(), text: module.source().into() };
        let loader = HostLoader {
            root: text.map(|text| (root, text)),
            files: self.loader.as_deref().map_or(default, FileSource::Host),
            modules: self.modules.iter().map(host_module).collect(),
            allowed: self.allowed.as_deref(),
        };
        let request = Request { stoppable: true, ..request(root, &loader, Roots::Exports, new_stack) };
        let mut image = Image::link(kl_compiler::compile(&request).map_err(CompileError::of)?.program);
        let host_functions = bind_host_functions(&image, &self.modules)
            .map_err(|errors| CompileError::new(errors, std::mem::take(&mut image.program.sources)))?;
        let backend = if self.is_interpreted { None } else { Backend::new().ok() };
        let executable = match backend {
            Some(backend) => {
                Executable::compiled(image, backend, if self.compiles_at_once { 0 } else { COMPILE_AFTER })
            }
            None => Executable::interpreted(image, None),
        };
        Ok(Program::new(executable, host_functions, loader.is_allowed("fs")))
    }

    fn check_allowed_names(&self) -> Result<(), CompileError> {
        let standard: Vec<&str> = LibraryFile::module_names(MODULES).collect();
        let Some(unknown) = self.allowed.iter().flatten().find(|name| !standard.contains(&name.as_str())) else {
            return Ok(());
        };
        let error = Diagnostic::unplaced(format!("the host allows `{unknown}`, but there is no such standard module"))
            .help(format!("the standard modules are {}", standard.join(", ")));
        Err(CompileError::new(vec![error], Sources::default()))
    }
}

impl fmt::Debug for Compiler {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = formatter.debug_struct("Compiler");
        fields.field("modules", &self.modules).field("standard_modules", &self.allowed).finish_non_exhaustive()
    }
}
