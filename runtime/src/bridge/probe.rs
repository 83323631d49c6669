//! Finds out the structure of a Rust type, by watching what its `Deserialize` asks for. It knows nothing of shapes.
//!
//! Serde hands over the deserializer of each part only once, and goes on only if it gets a value. So one pass answers
//! one question: it follows a route from the root, offering the field or variant of interest first, notes what is
//! asked for at the end, and stops with an error. The answer is kept on the side, where no type can swallow it.

use std::any::type_name;
use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::de::value::StrDeserializer;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::handle::{self, HANDLE};
use super::sample::{Sampler, Stop};
use crate::nesting::Depth;

/// A question is asked again at most this many times, each with other variants in its samples.
const MAX_ATTEMPTS: usize = 256;

pub(super) type Names = &'static [&'static str];

/// One step of a route, from a Rust type to a part of it. Newtype structs take no step.
#[derive(Clone, Copy)]
pub(super) enum Hop<'s> {
    /// To the content of an option or a newtype variant.
    Content,
    /// To an item of a sequence, a tuple or a tuple variant, past samples of the earlier items.
    Item(usize),
    Key,
    /// To the value of a map, past a sample of its key.
    Value,
    Field(&'s str),
    Variant(&'s str),
}

/// What a pass finds out at the end of its route.
#[derive(Clone, Copy)]
enum Query<'a> {
    Request,
    Identity(&'a str),
    MissingField { supplied: &'a [&'a str] },
}

enum Answer {
    Request(Request, &'static str),
    Identity(Identity),
    MissingField(&'static str),
}

/// What a Rust type asks of a deserializer, or of a variant.
#[derive(Clone, Copy)]
pub(super) enum Request {
    Any,
    Ignored,
    Bool,
    Byte,
    Integer,
    Float,
    String,
    Bytes,
    Unit,
    Option,
    Sequence,
    Tuple(usize),
    Map,
    Struct(Names),
    Enum(Names),
    NewtypeVariant,
    Mailbox(RustType),
}

/// What a struct or an enum makes of a name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Identity {
    Refused,
    /// A hash of the variant of the identifier. Serde derives one variant for a field or a variant and its aliases.
    Accepted(u64),
}

#[derive(Clone, Copy)]
pub(super) struct RustType(fn(Probe<'_>));

impl RustType {
    pub(super) fn of<T: DeserializeOwned>() -> RustType {
        RustType(|probe| _ = T::deserialize(probe))
    }
}

/// A part of a Rust type. Each question about it returns `None` if the probe cannot get there.
#[derive(Clone)]
pub(super) struct Target<'s> {
    root: RustType,
    route: Vec<Hop<'s>>,
}

impl<'s> Target<'s> {
    pub(super) fn root(root: RustType) -> Target<'s> {
        Target { root, route: Vec::new() }
    }

    pub(super) fn then(&self, hop: Hop<'s>) -> Target<'s> {
        Target { root: self.root, route: [&self.route[..], &[hop]].concat() }
    }

    /// Returns what the part asks for, and the name of the type of its visitor, which stands for the part's type.
    pub(super) fn request(&self, sampler: &Sampler) -> Option<(Request, &'static str)> {
        let Answer::Request(request, visitor) = self.ask(Query::Request, sampler)? else { return None };
        Some((request, visitor))
    }

    pub(super) fn identity(&self, name: &str, sampler: &Sampler) -> Option<Identity> {
        let Answer::Identity(identity) = self.ask(Query::Identity(name), sampler)? else { return None };
        Some(identity)
    }

    /// Returns the first field that a struct still requires when it has been given samples of the supplied ones.
    pub(super) fn missing_field(&self, supplied: &[&str], sampler: &Sampler) -> Option<&'static str> {
        let Answer::MissingField(name) = self.ask(Query::MissingField { supplied }, sampler)? else { return None };
        Some(name)
    }

    fn ask(&self, query: Query<'_>, sampler: &Sampler) -> Option<Answer> {
        for _ in 0..MAX_ATTEMPTS {
            let answer = Cell::new(None);
            sampler.start_pass();
            (self.root.0)(Probe { route: &self.route, query, answer: &answer, sampler, depth: Depth::default() });
            let answer = answer.into_inner();
            if answer.is_some() || !sampler.has_new_choice() {
                return answer;
            }
        }
        None
    }
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    /// The rest of the route.
    route: &'a [Hop<'a>],
    query: Query<'a>,
    answer: &'a Cell<Option<Answer>>,
    sampler: &'a Sampler,
    depth: Depth,
}

impl<'a> Probe<'a> {
    fn stop<T>(self, answer: Answer) -> Result<T, Stop> {
        self.answer.set(Some(answer));
        Err(Stop::Other)
    }

    /// Ends the pass at a type whose visitor is `V`, and notes its request if that was the question.
    fn report<V, T>(self, request: Request) -> Result<T, Stop> {
        match (self.route, self.query) {
            ([], Query::Request) => self.stop(Answer::Request(request, type_name::<V>())),
            _ => Err(Stop::Other),
        }
    }

    /// Goes on past the first hop.
    fn follow<T>(self, go_on: impl FnOnce(Probe<'a>) -> Result<T, Stop>) -> Result<T, Stop> {
        crate::memory::with_spare_stack(|| go_on(Probe { route: &self.route[1..], ..self }))
    }

    fn identify<'de, S: DeserializeSeed<'de>, T>(self, name: &str, seed: S) -> Result<T, Stop> {
        let identity = seed.deserialize(StrDeserializer::<Stop>::new(name)).map_or(Identity::Refused, |identifier| {
            let mut hasher = DefaultHasher::new();
            std::mem::discriminant(&identifier).hash(&mut hasher);
            Identity::Accepted(hasher.finish())
        });
        self.stop(Answer::Identity(identity))
    }

    fn sequence<'de, V: Visitor<'de>>(self, request: Request, visitor: V) -> Result<V::Value, Stop> {
        match self.route {
            &[Hop::Item(index), ..] => visitor.visit_seq(Items { probe: self, before_target: Some(index) }),
            _ => self.report::<V, _>(request),
        }
    }

    fn map<'de, V: Visitor<'de>>(self, request: Request, visitor: V) -> Result<V::Value, Stop> {
        match (self.route, self.query) {
            ([], Query::Request) => self.report::<V, _>(request),
            ([], Query::MissingField { supplied }) => {
                match visitor.visit_map(SuppliedFields { names: supplied.iter(), sampler: self.sampler }) {
                    Err(Stop::MissingField(name)) => self.stop(Answer::MissingField(name)),
                    _ => Err(Stop::Other),
                }
            }
            _ => visitor.visit_map(Entry { probe: self, is_offered: false }),
        }
    }
}

macro_rules! leaves {
    ($($($method:ident)*: $request:ident;)*) => {$($(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Stop> {
            self.report::<V, _>(Request::$request)
        }
    )*)*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Stop;

    leaves! {
        deserialize_any: Any;
        deserialize_ignored_any: Ignored;
        deserialize_bool: Bool;
        deserialize_u8: Byte;
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128: Integer;
        deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128: Integer;
        deserialize_f32 deserialize_f64: Float;
        deserialize_char deserialize_str deserialize_string deserialize_identifier: String;
        deserialize_bytes deserialize_byte_buf: Bytes;
        deserialize_unit: Unit;
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Stop> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Stop> {
        match self.route {
            [Hop::Content, ..] => self.follow(|content| visitor.visit_some(content)),
            _ => self.report::<V, _>(Request::Option),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Stop> {
        if name == HANDLE {
            return self.report::<V, _>(Request::Mailbox(handle::message_type(visitor).ok_or(Stop::Other)?));
        }
        // A newtype takes no hop, so only the depth ends one that holds itself.
        let depth = self.depth.deeper().ok_or(Stop::Other)?;
        depth.with_stack(|| visitor.visit_newtype_struct(Probe { depth, ..self }))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Stop> {
        self.sequence(Request::Sequence, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Stop> {
        self.sequence(Request::Tuple(len), visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, len: usize, visitor: V) -> Result<V::Value, Stop> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Stop> {
        self.map(Request::Map, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, names: Names, visitor: V) -> Result<V::Value, Stop> {
        self.map(Request::Struct(names), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, names: Names, visitor: V) -> Result<V::Value, Stop> {
        match (self.route, self.query) {
            ([], Query::Request) => self.report::<V, _>(Request::Enum(names)),
            _ => visitor.visit_enum(self),
        }
    }
}

struct Items<'a> {
    probe: Probe<'a>,
    /// The number of samples still to make, or `None` once the target has been offered.
    before_target: Option<usize>,
}

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Stop;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Stop> {
        self.before_target = self.before_target.ok_or(Stop::Other)?.checked_sub(1);
        match self.before_target {
            Some(_) => self.probe.sampler.sample(seed).map(Some),
            None => self.probe.follow(|item| seed.deserialize(item)).map(Some),
        }
    }
}

/// The one entry of a map or a struct that a pass offers.
struct Entry<'a> {
    probe: Probe<'a>,
    is_offered: bool,
}

impl<'de> MapAccess<'de> for Entry<'_> {
    type Error = Stop;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Stop> {
        if std::mem::replace(&mut self.is_offered, true) {
            return Err(Stop::Other);
        }
        let key = match (self.probe.route, self.probe.query) {
            ([], Query::Identity(name)) => self.probe.identify(name, seed),
            ([Hop::Key, ..], _) => self.probe.follow(|key| seed.deserialize(key)),
            ([Hop::Value, ..], _) => self.probe.sampler.sample(seed),
            ([Hop::Field(name), ..], _) => seed.deserialize(StrDeserializer::new(name)),
            _ => Err(Stop::Other),
        };
        key.map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Stop> {
        match self.probe.route {
            [Hop::Value | Hop::Field(_), ..] => self.probe.follow(|value| seed.deserialize(value)),
            _ => Err(Stop::Other),
        }
    }
}

struct SuppliedFields<'a> {
    names: std::slice::Iter<'a, &'a str>,
    sampler: &'a Sampler,
}

impl<'de> MapAccess<'de> for SuppliedFields<'_> {
    type Error = Stop;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Stop> {
        self.names.next().map(|name| seed.deserialize(StrDeserializer::new(name))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Stop> {
        self.sampler.sample(seed)
    }
}

impl<'de> EnumAccess<'de> for Probe<'_> {
    type Error = Stop;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Stop> {
        match (self.route, self.query) {
            ([], Query::Identity(name)) => self.identify(name, seed),
            ([Hop::Variant(name), route @ ..], _) => {
                Ok((seed.deserialize(StrDeserializer::new(name))?, Probe { route, ..self }))
            }
            _ => Err(Stop::Other),
        }
    }
}

impl<'de> VariantAccess<'de> for Probe<'_> {
    type Error = Stop;

    fn unit_variant(self) -> Result<(), Stop> {
        self.report::<(), _>(Request::Unit)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Stop> {
        match self.route {
            [Hop::Content, ..] => self.follow(|content| seed.deserialize(content)),
            _ => self.report::<S, _>(Request::NewtypeVariant),
        }
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Stop> {
        self.sequence(Request::Tuple(len), visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, names: Names, visitor: V) -> Result<V::Value, Stop> {
        self.map(Request::Struct(names), visitor)
    }
}
