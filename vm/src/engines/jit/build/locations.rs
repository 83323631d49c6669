//! Gives each kind of word in memory its [`Location`]. There are few locations, so in a large graph some kinds share one,
//! which only hides that they are disjoint.

use foldhash::HashMap;
use kl_compiler::bytecode::{Type, TypeId, TypeKind};

use crate::engines::jit::ssa::{Location, Locations};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Words {
    /// The word at this offset in the records, the items or the values of the objects of one type.
    Within(TypeId, usize),
    /// The table of entries of the maps of one type.
    Table(TypeId),
    /// The bytes of all texts.
    Text,
}

pub(super) struct LocationTable<'a> {
    types: &'a [Type],
    words: HashMap<Words, Location>,
    counts: HashMap<TypeId, Location>,
    /// For each type, the counts of the objects that its values point to directly and that can be changed in place.
    held: HashMap<TypeId, Locations>,
}

impl<'a> LocationTable<'a> {
    pub(super) fn new(types: &'a [Type]) -> Self {
        LocationTable { types, words: HashMap::default(), counts: HashMap::default(), held: HashMap::default() }
    }

    pub(super) fn of(&mut self, words: Words) -> Location {
        let next = self.words.len() % usize::from(Location::FIRST_OF_COUNTS);
        *self.words.entry(words).or_insert(Location(next as u8))
    }

    /// Returns the location of the counts of a type of list, map or record.
    pub(super) fn counts(&mut self, ty: TypeId) -> Location {
        let first = usize::from(Location::FIRST_OF_COUNTS);
        let next = first + self.counts.len() % (Location::COUNT - first);
        *self.counts.entry(ty).or_insert(Location(next as u8))
    }

    /// Returns the counts that retaining a value of this type changes.
    pub(super) fn counts_held_by(&mut self, ty: TypeId) -> Locations {
        if let Some(&known) = self.held.get(&ty) {
            return known;
        }
        let layout = &self.types[ty.index()];
        let held = match &layout.kind {
            _ if !layout.is_counted() => Locations::NONE,
            TypeKind::Aggregate(aggregate) if !aggregate.boxed => {
                let fields = aggregate.variants.iter().flat_map(|variant| &variant.fields);
                fields.fold(Locations::NONE, |all, field| all.with(self.counts_held_by(field.ty)))
            }
            TypeKind::List(_) | TypeKind::Map(..) | TypeKind::Aggregate(_) => self.counts(ty).into(),
            _ => Locations::NONE,
        };
        self.held.insert(ty, held);
        held
    }
}
