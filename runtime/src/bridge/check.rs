//! Compares a Rust type with a shape, all the way down and without a value.
//!
//! The comparison is breadth first, and opens each pair of a shape and a Rust type once. A part that the probe cannot
//! reach or see into passes, and is left to the conversion of each value.

use std::collections::{HashSet, VecDeque};
use std::fmt::Display;

use serde::de::DeserializeOwned;

use super::category::Category;
use super::handle;
use super::mismatch::{Mismatch, Part};
use super::probe::{Hop, Identity, Names, Request, RustType, Target};
use super::sample::Sampler;
use crate::nesting::MAX_NESTING;
use crate::value::{Field, Shape, ShapeRef, Variant};

/// The way in which values will pass, which decides what each side may have that the other lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// The script may have more variants, and more fields if those have defaults or are options.
    RustToScript,
    /// Rust may have more variants, and more fields if it does not require those. The script may have more fields.
    ScriptToRust,
}

/// Finds out whether values can pass between `T` and the shape. Only the `Deserialize` of `T` is consulted, so for
/// [`Direction::RustToScript`] its `Serialize` is taken to mirror that.
pub fn check<T: DeserializeOwned>(shape: ShapeRef, direction: Direction) -> Result<(), Mismatch> {
    Checker::default().run(Pair { rust: Target::root(RustType::of::<T>()), shape: &shape, direction, path: Vec::new() })
}

/// A part of the Rust type, and the shape that it must fit.
struct Pair<'s> {
    rust: Target<'s>,
    shape: &'s Shape,
    direction: Direction,
    /// The steps from the root, for a message.
    path: Vec<String>,
}

impl<'s> Pair<'s> {
    fn part(&self, hop: Hop<'s>, shape: &'s Shape, step: impl Display) -> Pair<'s> {
        self.part_of(self.rust.then(hop), shape, step)
    }

    fn part_of(&self, rust: Target<'s>, shape: &'s Shape, step: impl Display) -> Pair<'s> {
        let mut path = self.path.clone();
        path.push(step.to_string());
        Pair { rust, shape, direction: self.direction, path }
    }

    fn locate(&self, mismatch: Mismatch) -> Mismatch {
        self.path.iter().rev().filter(|step| !step.is_empty()).fold(mismatch, Mismatch::within)
    }
}

/// The step of a path to every item of a collection.
const EACH_ITEM: &str = "[_]";

/// No value nests deeper than this path is long, even with an option at every level.
const MAX_PATH: usize = 2 * MAX_NESTING as usize;

#[derive(Default)]
struct Checker<'s> {
    queue: VecDeque<Pair<'s>>,
    opened: HashSet<(*const Shape, &'static str, Names, Direction)>,
    sampler: Sampler,
}

impl<'s> Checker<'s> {
    fn run(mut self, root: Pair<'s>) -> Result<(), Mismatch> {
        self.queue.push_back(root);
        while let Some(pair) = self.queue.pop_front() {
            if let Some((request, visitor)) = pair.rust.request(&self.sampler)
                && self.should_open(&pair, request, visitor)
            {
                self.compare(&pair, request).map_err(|mismatch| pair.locate(mismatch))?;
            }
        }
        Ok(())
    }

    /// Returns false for a pair that has been opened before. Only structs and enums make a script's type recursive, or
    /// much larger than its declaration, so only they are remembered.
    fn should_open(&mut self, pair: &Pair<'s>, request: Request, visitor: &'static str) -> bool {
        let names = match (Category::of(pair.shape), request) {
            (_, Request::Struct(names) | Request::Enum(names)) => names,
            (Category::Struct(_), Request::Map) => &[],
            _ => return true,
        };
        pair.path.len() <= MAX_PATH && self.opened.insert((pair.shape, visitor, names, pair.direction))
    }

    /// Compares the outermost level of a pair, and queues its parts.
    fn compare(&mut self, pair: &Pair<'s>, request: Request) -> Result<(), Mismatch> {
        match (request, Category::of(pair.shape)) {
            (Request::Ignored, _) => {}
            (Request::Mailbox(rust), Category::Mailbox { message }) => {
                for direction in [Direction::RustToScript, Direction::ScriptToRust] {
                    self.queue.push_back(Pair { direction, ..pair.part_of(Target::root(rust), message, EACH_ITEM) });
                }
            }
            // An untagged enum can write a mailbox, but has no way to read one.
            (Request::Any, Category::Mailbox { .. }) if pair.direction == Direction::RustToScript => {}
            (Request::Mailbox(_), _) | (_, Category::Mailbox { .. } | Category::Unsupported) => {
                return Err(Mismatch::of_types(describe(request), pair.shape));
            }
            (Request::Any, _)
            | (_, Category::Json(_))
            | (Request::Bool, Category::Bool)
            | (Request::Integer | Request::Byte, Category::Int)
            | (Request::Float, Category::Float)
            | (Request::String, Category::String)
            | (Request::Bytes, Category::Bytes)
            | (Request::Unit, Category::Tuple([])) => {}
            (Request::Option, Category::Option { content }) => {
                self.queue.push_back(pair.part(Hop::Content, content, ""))
            }
            (Request::Sequence, Category::Bytes) => self.compare_bytes(pair, 1)?,
            (Request::Tuple(len), Category::Bytes) => self.compare_bytes(pair, len)?,
            (Request::Sequence, Category::List { item } | Category::Set { item, .. }) => {
                self.queue.push_back(pair.part(Hop::Item(0), item, EACH_ITEM));
            }
            (Request::Tuple(len), Category::List { item } | Category::Set { item, .. }) => {
                self.queue.extend((0..len).map(|index| pair.part(Hop::Item(index), item, Part::Item(index))));
            }
            (Request::Tuple(len), Category::Tuple(fields)) if len == fields.len() => {
                for (index, field) in fields.iter().enumerate() {
                    self.queue.push_back(pair.part(Hop::Item(index), &field.shape, Part::Positional(index)));
                }
            }
            (Request::Map, Category::Map { key, value }) => {
                self.queue.push_back(pair.part(Hop::Key, key, ".keys()[_]"));
                self.queue.push_back(pair.part(Hop::Value, value, EACH_ITEM));
            }
            (Request::Map, Category::Struct(fields)) => self.compare_map_with_struct(pair, fields)?,
            (Request::Struct(names), Category::Struct(fields)) => self.compare_structs(pair, names, fields)?,
            (Request::Enum(names), Category::Enum(variants)) => self.compare_enums(pair, names, variants)?,
            _ => return Err(Mismatch::of_types(describe(request), pair.shape)),
        }
        Ok(())
    }

    fn compare_bytes(&self, pair: &Pair<'s>, items: usize) -> Result<(), Mismatch> {
        for index in 0..items {
            match pair.rust.then(Hop::Item(index)).request(&self.sampler) {
                None | Some((Request::Byte | Request::Any | Request::Ignored, _)) => {}
                Some((Request::Integer, _)) => return Err(Mismatch::of_byte("another type of number")),
                Some((request, _)) => return Err(Mismatch::of_byte(describe(request))),
            }
        }
        Ok(())
    }

    fn queue_fields(&mut self, pair: &Pair<'s>, fields: &'s [Field]) {
        for field in fields {
            self.queue.push_back(pair.part(Hop::Field(&field.name), &field.shape, Part::Named(&field.name)));
        }
    }

    /// The Rust type is a map with strings as keys, or a struct with a flattened field, which lists no names.
    fn compare_map_with_struct(&mut self, pair: &Pair<'s>, fields: &'s [Field]) -> Result<(), Mismatch> {
        if let Some((key, _)) = pair.rust.then(Hop::Key).request(&self.sampler)
            && !matches!(key, Request::String | Request::Any)
        {
            return Err(Mismatch::of_field_name(describe(key), pair.shape));
        }
        let supplied: Vec<&str> = fields.iter().map(|field| field.name.as_str()).collect();
        if let Some(name) = pair.rust.missing_field(&supplied, &self.sampler) {
            return Err(Mismatch::only_in_rust("field", name, pair.shape));
        }
        self.queue_fields(pair, fields);
        Ok(())
    }

    fn compare_structs(&mut self, pair: &Pair<'s>, names: Names, fields: &'s [Field]) -> Result<(), Mismatch> {
        let declared: HashSet<&str> = fields.iter().map(|field| field.name.as_str()).collect();
        let members = self.members(&pair.rust, names);
        let only_in_rust = match pair.direction {
            Direction::RustToScript => first_undeclared(&members, &declared),
            Direction::ScriptToRust => self.first_required_and_undeclared(&pair.rust, &members, &declared),
        };
        if let Some(name) = only_in_rust {
            return Err(Mismatch::only_in_rust("field", name, pair.shape));
        }
        for field in fields.iter().filter(|field| !names.contains(&field.name.as_str())) {
            let may_be_extra = match pair.direction {
                Direction::RustToScript => field.may_be_absent(),
                Direction::ScriptToRust => !self.refuses(&pair.rust, &field.name),
            };
            if !may_be_extra {
                return Err(Mismatch::only_in_script("field", &field.name, pair.shape));
            }
        }
        self.queue_fields(pair, fields);
        Ok(())
    }

    /// Serde reports only the first field that it misses, so the declared ones are supplied until it names another.
    fn first_required_and_undeclared(
        &self,
        rust: &Target<'s>,
        members: &[Member],
        declared: &HashSet<&str>,
    ) -> Option<&'static str> {
        first_undeclared(members, declared)?;
        let mut supplied = Vec::new();
        loop {
            let missing = rust.missing_field(&supplied, &self.sampler)?;
            let member = members.iter().find(|member| member.contains(&missing))?;
            match member.iter().find(|name| declared.contains(*name)) {
                None => return Some(missing),
                Some(name) if supplied.contains(name) => return None,
                Some(name) => supplied.push(name),
            }
        }
    }

    fn compare_enums(&mut self, pair: &Pair<'s>, names: Names, variants: &'s [Variant]) -> Result<(), Mismatch> {
        if pair.direction == Direction::RustToScript {
            let declared = variants.iter().map(|variant| variant.name.as_str()).collect();
            if let Some(name) = first_undeclared(&self.members(&pair.rust, names), &declared) {
                return Err(Mismatch::only_in_rust("variant", name, pair.shape));
            }
        }
        for variant in variants {
            if names.contains(&variant.name.as_str()) {
                self.compare_variants(pair, variant)?;
            } else if pair.direction == Direction::ScriptToRust && self.refuses(&pair.rust, &variant.name) {
                return Err(Mismatch::only_in_script("variant", &variant.name, pair.shape));
            }
        }
        Ok(())
    }

    fn compare_variants(&mut self, pair: &Pair<'s>, variant: &'s Variant) -> Result<(), Mismatch> {
        let rust = pair.rust.then(Hop::Variant(&variant.name));
        let hops: Vec<Hop<'s>> = match rust.request(&self.sampler) {
            Some((Request::Unit, _)) => Vec::new(),
            Some((Request::NewtypeVariant, _)) => vec![Hop::Content],
            Some((Request::Tuple(len), _)) => (0..len).map(Hop::Item).collect(),
            Some((Request::Struct(names), _)) if variant.has_named_fields() => {
                let step = Part::Named(&variant.name);
                let compared = self.compare_structs(&pair.part_of(rust, pair.shape, step), names, &variant.fields);
                return compared.map_err(|mismatch| mismatch.within(step));
            }
            Some((Request::Struct(names), _)) => {
                self.members(&rust, names).iter().map(|member| Hop::Field(member[0])).collect()
            }
            _ => return Ok(()),
        };
        if hops.len() != variant.fields.len() {
            return Err(Mismatch::of_field_counts(&variant.name, hops.len(), variant.fields.len()));
        }
        for (index, (hop, field)) in hops.into_iter().zip(&variant.fields).enumerate() {
            let step = format!("{}{}", Part::Named(&variant.name), Part::Positional(index));
            self.queue.push_back(pair.part_of(rust.then(hop), &field.shape, step));
        }
        Ok(())
    }

    fn refuses(&self, rust: &Target<'s>, name: &str) -> bool {
        rust.identity(name, &self.sampler) == Some(Identity::Refused)
    }

    /// Sorts the names that a struct or an enum lists into its members. Serde lists the aliases of a member together.
    fn members(&self, rust: &Target<'s>, names: Names) -> Vec<Member> {
        // An identifier that is not an enum has one identity for all names, even for one that no member can have.
        let unknown = rust.identity("\0", &self.sampler);
        let identities: Vec<_> = names.iter().map(|name| rust.identity(name, &self.sampler)).collect();
        let mut rest = names;
        let groups = identities.chunk_by(|a, b| a == b && *a != unknown);
        groups.filter_map(|group| rest.split_off(..group.len())).collect()
    }
}

/// The names of one field or variant of a Rust type: its own and its aliases, in no known order.
type Member = Names;

fn first_undeclared(members: &[Member], declared: &HashSet<&str>) -> Option<&'static str> {
    members.iter().find(|member| !member.iter().any(|name| declared.contains(name))).map(|member| member[0])
}

fn describe(request: Request) -> String {
    let description = match request {
        Request::Any | Request::Ignored => "a type that takes any plain data",
        Request::Bool => "a bool",
        Request::Byte | Request::Integer => "an integer",
        Request::Float => "a float",
        Request::String => "a string",
        Request::Bytes => "bytes",
        Request::Unit => "`()`",
        Request::Option => "an option",
        Request::Sequence => "a sequence",
        Request::Tuple(len) => return format!("a tuple of {len}"),
        Request::Map => "a map",
        Request::Struct(_) => "a struct",
        Request::Enum(_) | Request::NewtypeVariant => "an enum",
        Request::Mailbox(_) => handle::DESCRIPTION,
    };
    description.into()
}
