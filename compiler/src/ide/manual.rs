//! Looks names up for `vm doc`.

use super::{Analysis, Description, Kind};
use crate::check::environment::index::Meaning;
use crate::check::environment::items::{BUILT_IN_TYPES, Item};
use crate::source::{ModuleKind, Span};
use crate::spelling::nearest;
use crate::syntax::ModuleId;

/// The name under which the manual lists what needs no import.
const PRELUDE: &str = "prelude";

/// A public item or member.
struct Entry {
    /// The name with its module and its type, as in `http.Request.header`.
    name: String,
    meaning: Meaning,
    module: ModuleId,
    /// The type that it is a member of.
    owner: Option<Meaning>,
}

impl Analysis<'_> {
    /// Returns what the library has under a name, or why there is nothing. The root must import every standard module.
    pub fn library_manual(&self, name: &str) -> Result<Vec<Description>, String> {
        let modules = (0..self.items.modules.len()).map(ModuleId).filter(|&id| self.items.is_library(id));
        let modules = Vec::from_iter(modules.map(|id| (self.items.modules[id.0].name.unwrap_or(PRELUDE), id)));
        match modules.iter().find(|module| module.0 == name) {
            Some(&(_, module)) => Ok(self.page_of(module)),
            None => {
                let entries = Vec::from_iter(modules.iter().flat_map(|&(_, module)| self.entries(module)));
                self.look_up(&entries, name, modules.iter().map(|module| module.0))
            }
        }
    }

    /// Returns what the root offers to the files that import it, or one name of that.
    pub fn script_manual(&self, name: Option<&str>) -> Result<Vec<Description>, String> {
        match name {
            Some(name) => self.look_up(&self.entries(ModuleId::ROOT), name, std::iter::empty()),
            None => Ok(self.page_of(ModuleId::ROOT)),
        }
    }

    /// Returns the items and methods of a module. Those of each file follow the comment that the file opens with.
    fn page_of(&self, module: ModuleId) -> Vec<Description> {
        let entries = self.entries(module).into_iter().filter(is_listed);
        let mut placed =
            Vec::from_iter(entries.filter_map(|it| Some((self.declared_name(it.meaning)?.span, it.meaning))));
        placed.sort_by_key(|(span, _)| span.start);
        let mut page = Vec::new();
        for file in self.files_of(module) {
            let own = Vec::from_iter(placed.iter().filter(|(span, _): &&(Span, _)| file.touches(span.start)));
            if !own.is_empty() || self.items.module_kind(module) == ModuleKind::Script {
                let signature = format!("// {}", self.title(module, file));
                page.push(Description { kind: Kind::Module, signature, text: self.about(file), pausing: None });
            }
            page.extend(own.into_iter().map(|&(_, meaning)| self.describe_public(meaning)));
        }
        page
    }

    /// Returns `json`, `http/client`, `prelude/list`, or the path of a script.
    fn title(&self, module: ModuleId, file: Span) -> String {
        let path = &self.sources.file(file).path;
        let Some(name) = path.strip_prefix("<library>/").and_then(|name| name.strip_suffix(".kl")) else {
            return path.clone();
        };
        if module == ModuleId::PRELUDE { format!("{PRELUDE}/{name}") } else { name.into() }
    }

    /// A name may leave out its module and its type. It then stands for all that it could mean.
    fn look_up<'e>(
        &self,
        entries: &'e [Entry],
        name: &str,
        modules: impl Iterator<Item = &'e str>,
    ) -> Result<Vec<Description>, String> {
        let suffix = format!(".{name}");
        let mut found = Vec::from_iter(entries.iter().filter(|entry| entry.name == name));
        if found.is_empty() {
            found.extend(entries.iter().filter(|entry| entry.name.ends_with(&suffix)));
        }
        if found.is_empty() {
            let names =
                entries.iter().flat_map(|entry| [&entry.name, entry.name.rsplit('.').next().unwrap_or_default()]);
            let near = nearest(name, names.chain(modules));
            let help = near.map_or(String::new(), |near| format!("\nhelp: did you mean `{near}`?"));
            return Err(format!("nothing public is named `{name}`{help}"));
        }
        let mut page = Vec::new();
        for entry in found {
            page.push(self.describe_public(entry.meaning));
            let is_member = |it: &&Entry| it.owner == Some(entry.meaning) && it.module == entry.module && is_listed(it);
            page.extend(entries.iter().filter(is_member).map(|member| self.describe_public(member.meaning)));
        }
        Ok(page)
    }

    fn entries(&self, module: ModuleId) -> Vec<Entry> {
        let prefix = self.items.modules[module.0].name.map_or(String::new(), |name| format!("{name}."));
        let mut items = self.members(Item::Module(module));
        if module == ModuleId::PRELUDE {
            items.extend(BUILT_IN_TYPES.map(|(name, head)| (name, Meaning::Item(Item::Type(head)))));
        }
        let mut entries = Vec::new();
        for (name, meaning) in items {
            entries.push(Entry { name: format!("{prefix}{name}"), meaning, module, owner: None });
            let Meaning::Item(ty @ Item::Type(head)) = meaning else { continue };
            for (member, own) in self.fields(head).into_iter().chain(self.members(ty)) {
                if !matches!(own, Meaning::Item(Item::Function(id)) if self.items.function(id).syntax.private) {
                    entries.push(Entry {
                        name: format!("{prefix}{name}.{member}"),
                        meaning: own,
                        module,
                        owner: Some(meaning),
                    });
                }
            }
        }
        entries
    }
}

/// Fields and variants are shown inside their type.
fn is_listed(entry: &Entry) -> bool {
    !matches!(entry.meaning, Meaning::Field { .. } | Meaning::Item(Item::Variant(..)))
}
