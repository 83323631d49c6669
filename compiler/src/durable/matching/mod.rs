//! Finds what the entries of a stored catalog have become in a program, which may have been edited since.
//!
//! Resuming at a wrong place, or with a value of a wrong type, would be worse than any refusal. So each answer here is
//! checked in full, whether or not the source has changed.

mod frames;
mod functions;
mod types;

use std::collections::hash_map::Entry;

use foldhash::HashMap;

pub use self::frames::RestoredFrame;
pub use self::functions::FunctionValue;
pub use self::types::VariantMatch;
use super::alignment::Alignment;
use super::catalog::{Catalog, FunctionEntry, Range};
use super::describe::Described;
use crate::bytecode::{FunctionId, Program, SiteId, TypeId};

/// An error says why a saved thing has no counterpart.
type Matched<T> = Result<T, String>;

fn entry<T>(entries: &std::collections::BTreeMap<u32, T>, number: u32) -> Matched<&T> {
    entries.get(&number).ok_or_else(|| "the store's catalog lacks an entry".into())
}

pub struct Matcher<'a> {
    old: &'a Catalog,
    program: &'a Program,
    types_by_name: HashMap<(&'a str, &'a [TypeId]), TypeId>,
    functions_by_name: HashMap<(&'a str, &'a str), Vec<FunctionId>>,
    types: HashMap<u32, Matched<TypeId>>,
    functions: HashMap<u32, Matched<FunctionId>>,
    /// The alignments by the number of the old item and the start of the new.
    alignments: HashMap<(Option<u32>, Option<u32>), Alignment<'a>>,
}

impl<'a> Matcher<'a> {
    pub fn new(old: &'a Catalog, program: &'a Program) -> Matcher<'a> {
        let map = program.source_map.as_ref().expect("the program is durable");
        let names = map.type_names.iter().map(|(head, arguments)| (head.as_str(), arguments.as_slice()));
        let mut functions_by_name = HashMap::<_, Vec<_>>::default();
        for (function, id) in program.functions.iter().zip((0..).map(FunctionId)) {
            functions_by_name.entry((function.name.as_str(), map.functions[&id].usage)).or_default().push(id);
        }
        Matcher {
            old,
            program,
            types_by_name: names.zip((0..).map(TypeId)).collect(),
            functions_by_name,
            types: HashMap::default(),
            functions: HashMap::default(),
            alignments: HashMap::default(),
        }
    }

    /// Returns a site for reports to name. One whose statement has changed has none, which refuses nothing.
    pub fn site(&mut self, number: u32) -> Option<SiteId> {
        let old = entry(&self.old.sites, number).ok()?;
        let id = self.function(old.function).ok()?;
        let (program, new) = (self.program, Described::of(self.program, id));
        let alignment = self.alignment(entry(&self.old.functions, old.function).ok()?, id);
        let is_same =
            |site: &SiteId| program.sites[*site].function == id && alignment.is_same(old.range, new.range_of(*site));
        (0..program.sites.len() as u32).rev().map(SiteId).find(is_same)
    }

    fn alignment(&mut self, old: &FunctionEntry, new: FunctionId) -> &Alignment<'a> {
        let new = Described::of(self.program, new);
        match self.alignments.entry((old.item, new.source.item.map(|item| item.start))) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(vacant) => vacant.insert(Alignment::of(text_of(self.old, old), new.text())),
        }
    }
}

fn text_of<'a>(catalog: &'a Catalog, function: &FunctionEntry) -> &'a str {
    function.item.and_then(|item| catalog.items.get(&item)).map_or("", |item| &item.text)
}

/// Returns the file and the line of a place in the stored source, such as `job.kl:12`.
fn place_of(catalog: &Catalog, function: &FunctionEntry, range: Option<Range>) -> Option<String> {
    let item = catalog.items.get(&function.item?)?;
    let before = item.text.as_bytes().get(..range.map_or(0, |(start, _)| start as usize))?;
    Some(format!("{}:{}", item.path, item.line as usize + memchr::memchr_iter(b'\n', before).count()))
}
