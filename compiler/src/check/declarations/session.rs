//! Gives each entry of a session the items of those before it.

use foldhash::HashMap;

use super::collect::Collector;
use crate::check::environment::items::Entry;
use crate::check::environment::terms::Head;
use crate::tree::FunctionId;

impl<'a> Collector<'_, 'a> {
    /// An earlier entry gets only the names that stand in it, which keeps this linear. The last gets all, for the advice.
    pub(super) fn inherit(&mut self) {
        let entries = self.items.session.loaded;
        let mut visible: HashMap<&'a str, Entry> = HashMap::default();
        for (index, loaded) in entries.iter().enumerate() {
            let namespace = &mut self.items.modules[loaded.module.0].entries;
            let own = namespace.clone();
            let mut inherit = |(&name, &entry): (&&'a str, &Entry)| _ = namespace.entry(name).or_insert(entry);
            if index + 1 == entries.len() {
                visible.iter().for_each(&mut inherit);
            } else {
                loaded.names.iter().filter_map(|name| visible.get_key_value(name)).for_each(&mut inherit);
            }
            if !loaded.has_failed {
                visible.extend(own);
            }
        }
    }

    /// Sets aside the method of this name that an earlier entry has declared, if there is one.
    pub(super) fn replace_method(&mut self, method: FunctionId, head: Head, name: &'a str) {
        let module = self.items.function(method).module;
        if self.items.session.entry(module).is_some()
            && let Some(&earlier) = self.items.methods.get(&(head, name))
            && self.items.function(earlier).module != module
        {
            self.items.methods.remove(&(head, name));
            self.items.session.replaced.insert(method, earlier);
        }
    }
}
