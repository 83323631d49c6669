//! Decides what `import name;` means, which depends on whose file the import stands in.

use super::loader::{HostModule, LibraryFile, Loader};
use crate::source::ModuleKind;

/// The modules that have a name and no path.
#[derive(Default)]
pub(crate) struct Importable<'l> {
    host: &'l [HostModule],
    standard: &'l [LibraryFile],
    /// The standard modules that scripts may not import.
    refused: Vec<&'static str>,
}

pub(crate) enum Lookup<'l> {
    Host(&'l HostModule),
    Standard(&'l [LibraryFile]),
    /// The name is that of a standard module which the host does not allow.
    Refused,
    Missing,
}

impl<'l> Importable<'l> {
    pub(crate) fn new(loader: &'l dyn Loader) -> Importable<'l> {
        let standard = loader.modules();
        let refused = LibraryFile::module_names(standard).filter(|name| !loader.is_allowed(name)).collect();
        Importable { host: loader.host_modules(), standard, refused }
    }

    /// A host module comes first, so that a new standard module breaks no host. The library never sees one.
    pub(crate) fn look_up(&self, importer: ModuleKind, name: &str) -> Lookup<'l> {
        if importer != ModuleKind::Library
            && let Some(module) = self.host.iter().find(|module| module.name == name)
        {
            return Lookup::Host(module);
        }
        match LibraryFile::modules(self.standard).find(|files| files[0].module() == name) {
            None => Lookup::Missing,
            Some(_) if importer == ModuleKind::Script && self.refused.contains(&name) => Lookup::Refused,
            Some(files) => Lookup::Standard(files),
        }
    }

    pub(crate) fn offers(&self, importer: ModuleKind, name: &str) -> bool {
        matches!(self.look_up(importer, name), Lookup::Host(_) | Lookup::Standard(_))
    }

    pub(crate) fn offers_standard(&self, importer: ModuleKind, name: &str) -> bool {
        matches!(self.look_up(importer, name), Lookup::Standard(_))
    }

    /// Returns each name that the importer may import, with the host's modules first.
    pub(super) fn names(&self, importer: ModuleKind) -> Vec<&'l str> {
        let host = self.host.iter().map(|module| module.name.as_str()).filter(|_| importer != ModuleKind::Library);
        let standard = LibraryFile::module_names(self.standard).filter(|name| self.offers_standard(importer, name));
        host.chain(standard.map(|name| name as &str)).collect()
    }

    /// Whether the modules on offer are exactly the standard ones.
    pub(super) fn is_standard(&self) -> bool {
        self.host.is_empty() && self.refused.is_empty()
    }
}
