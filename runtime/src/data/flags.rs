//! A command line as the fields of a struct. clap parses the words, and writes the help and the complaints.

use std::num::{IntErrorKind, ParseIntError};

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};
use foldhash::HashSet;
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeSeed, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::spelling::{parse_bool, parse_variant};
use super::{Cell, Decoding, Error, Types, cells};
use crate::failure::{self, Failure, Fallible};
use crate::nesting::quoted;
use crate::value::{ConstantSlots, Field, Shape, ShapeKind, ShapeRef, Value, Variant};

/// The name of the field that takes the words which are not flags.
const OTHER_WORDS: &str = "args";

/// Reads `arguments` into a struct. A mistake in them is a `value` error with the code `usage`, and a request for help
/// is one with the code `help`. The message of either is the text to print.
pub fn parse<'a>(
    program: &str,
    arguments: impl Iterator<Item = &'a str>,
    shape: ShapeRef,
    constants: Option<&ConstantSlots>,
) -> Fallible<Value> {
    let ShapeKind::Aggregate(declared) = shape.kind() else { unreachable!("the checker allows only a struct") };
    let declared = &declared.variants[0];
    let flags: Vec<Flag<'_>> =
        declared.fields.iter().map(|field| Flag::new(field, constants)).collect::<Fallible<_>>()?;
    let mut command = command(program, declared, &flags)?;
    let matches = command.try_get_matches_from_mut(arguments).map_err(|error| match error.kind() {
        ErrorKind::DisplayHelp => complaint("help", error.to_string()),
        _ => mistake(&mut command, &error.to_string()),
    })?;
    let mut given = Vec::new();
    for flag in &flags {
        let values = flag.values(&matches).map_err(|cause| {
            let error = command.error(ErrorKind::ValueValidation, cause);
            complaint("usage", error.to_string())
        })?;
        given.extend(values.map(|values| (flag.field.data_name(), values)));
    }
    let decoding = Decoding::flat(Types { json_value: None, constants });
    let value = decoding.decoder(shape).deserialize(MapDeserializer::new(given.into_iter()));
    value.map_err(|cause| Failure::new("value", format!("cannot read the flags: {cause}")))
}

fn complaint(code: &'static str, text: String) -> Failure {
    failure::Error { kind: "value".into(), code: code.into(), message: text.trim_end().into() }.into()
}

/// clap shows the usage with only some kinds of mistake.
fn mistake(command: &mut Command, text: &str) -> Failure {
    if text.contains("\n\nUsage: ") {
        return complaint("usage", text.into());
    }
    let (cause, advice) = text.split_at(text.rfind("\n\nFor more").unwrap_or(text.trim_end().len()));
    complaint("usage", format!("{cause}\n\n{}{advice}", command.render_usage()))
}

fn command(program: &str, declared: &Variant, flags: &[Flag<'_>]) -> Fallible<Command> {
    let mut command = Command::new(program.to_owned()).no_binary_name(true).args_override_self(true);
    if !declared.comment.is_empty() {
        command = command.about(declared.comment.clone());
    }
    let mut taken = HashSet::default();
    for argument in flags.iter().flat_map(Flag::arguments) {
        let name = argument.get_id().to_string();
        let is_fit =
            name.starts_with(char::is_alphanumeric) && !name.contains(|it: char| it == '=' || it.is_whitespace());
        if !is_fit || !taken.insert(name.clone()) {
            let fault = if is_fit { "two fields are" } else { "no flag can be" };
            return Err(Failure::new(
                "value",
                format!("cannot make flags of `{}`: {fault} named `--{name}`", declared.name),
            ));
        }
        command = command.arg(argument);
    }
    // The script's own flags come before the two spellings of the request for help.
    command = command.disable_help_flag(true);
    if !taken.contains("help") {
        let short = (!taken.contains("h")).then_some('h');
        command =
            command.arg(Arg::new("help").long("help").short(short).action(ArgAction::Help).help("Print this help"));
    }
    Ok(command)
}

/// One field, as the command line knows it.
struct Flag<'a> {
    field: &'a Field,
    /// The name without its leading dashes.
    name: String,
    /// The shape of one value, without any list or option.
    item: &'a Shape,
    is_list: bool,
    default: Option<Value>,
}

impl<'a> Flag<'a> {
    fn new(field: &'a Field, constants: Option<&ConstantSlots>) -> Fallible<Flag<'a>> {
        let (item, is_list) = match field.shape.kind() {
            ShapeKind::List { item, .. } => (item.inside_options(), true),
            _ => (field.shape.inside_options(), false),
        };
        let name = field.renamed.clone().unwrap_or_else(|| field.name.trim_start_matches('_').replace('_', "-"));
        Ok(Flag { field, name, item, is_list, default: field.value_if_absent_in(constants).transpose()? })
    }

    fn is_positional(&self) -> bool {
        self.is_list && self.field.name == OTHER_WORDS
    }

    fn is_switch(&self) -> bool {
        !self.is_list && matches!(self.item.kind(), ShapeKind::Bool)
    }

    /// Returns the name of the flag that turns a switch off, unless the switch is off when it is absent.
    fn negation(&self) -> Option<String> {
        let is_off = |default: &Value| matches!(Cell::of(default.borrow()), Some(Cell::Bool(false)));
        (self.is_switch() && !self.default.as_ref().is_none_or(is_off)).then(|| format!("no-{}", self.name))
    }

    fn arguments(&self) -> Vec<Arg> {
        let mut argument = Arg::new(self.name.clone()).help(self.help());
        if !self.is_positional() {
            let mut letters = self.name.chars();
            argument = argument.long(self.name.clone()).short(letters.next().filter(|_| letters.next().is_none()));
        }
        if let Some(negation) = self.negation() {
            let off = Arg::new(negation.clone()).long(negation).help(format!("The opposite of --{}", self.name));
            let off = off.overrides_with(self.name.clone());
            return vec![argument.action(ArgAction::SetTrue), off.action(ArgAction::SetTrue)];
        }
        if self.is_switch() {
            return vec![argument.action(ArgAction::SetTrue)];
        }
        // clap's own test for a negative number misses `-.5` and `-1e-3`.
        let takes_number = !self.is_positional() && matches!(self.item.kind(), ShapeKind::Int | ShapeKind::Float);
        argument = argument
            .allow_hyphen_values(takes_number)
            .value_name(self.name.to_uppercase().replace('-', "_"))
            .action(if self.is_list { ArgAction::Append } else { ArgAction::Set })
            .required(!self.is_list && self.field.is_required())
            .allow_negative_numbers(true);
        vec![argument]
    }

    fn help(&self) -> String {
        let mut parts: Vec<String> = self.field.comment.split_whitespace().map(String::from).collect();
        let choices = self.choices();
        if !choices.is_empty() {
            parts.push(format!("[one of: {}]", choices.join(", ")));
        }
        let defaults = self.defaults();
        if !defaults.is_empty() {
            parts.push(format!("[default: {}]", defaults.join(", ")));
        }
        let explained = self.variants().iter().filter(|variant| !variant.comment.is_empty());
        let lines = explained.map(|variant| format!("\n- {}: {}", choice(variant), variant.comment.replace('\n', " ")));
        parts.join(" ") + &lines.collect::<String>()
    }

    fn variants(&self) -> &'a [Variant] {
        match self.item.kind() {
            ShapeKind::Aggregate(enumeration) => &enumeration.variants,
            _ => &[],
        }
    }

    fn choices(&self) -> Vec<String> {
        self.variants().iter().map(choice).collect()
    }

    /// Returns the default as a user would type it. One that goes without saying, such as `false`, is left out.
    fn defaults(&self) -> Vec<String> {
        let mut shown = Vec::new();
        let Some(default) = &self.default else { return shown };
        let Ok(()) = cells::<std::convert::Infallible>(default.borrow(), |_, part| {
            shown.extend(match Cell::of(part) {
                Some(Cell::Bool(true)) => Some("true".into()),
                Some(Cell::Int(int)) => Some(int.to_string()),
                Some(Cell::Float(float)) => Some(float.to_string()),
                Some(Cell::Text(text)) => match self.variants().iter().find(|variant| variant.data_name() == text) {
                    Some(variant) => Some(choice(variant)),
                    None => (!text.is_empty()).then(|| text.into()),
                },
                _ => None,
            });
            Ok(())
        });
        shown
    }

    /// Returns what the command line gives the field, or `None` if its default stands.
    fn values<'m>(&'m self, matches: &'m ArgMatches) -> Result<Option<Given<'m>>, String> {
        if self.is_switch() {
            let is_on = matches.get_flag(&self.name);
            let is_off = self.negation().is_some_and(|negation| matches.get_flag(&negation));
            return Ok((is_on || is_off || self.default.is_none()).then_some(Given::One(Cell::Bool(is_on))));
        }
        let texts = matches.get_many::<String>(&self.name).into_iter().flatten();
        let mut values: Vec<Cell<'m>> = texts.map(|text| self.convert(text)).collect::<Result<_, _>>()?;
        if !self.is_list {
            return Ok(values.pop().map(Given::One));
        }
        Ok((!values.is_empty() || self.default.is_none()).then_some(Given::Many(values)))
    }

    fn convert<'m>(&'m self, text: &'m str) -> Result<Cell<'m>, String> {
        let converted = match self.item.kind() {
            ShapeKind::String => Ok(Cell::Text(text)),
            ShapeKind::Int => text.parse().map(Cell::Int).map_err(|error: ParseIntError| match error.kind() {
                IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => "the number is too large".to_owned(),
                _ => "expected a whole number".to_owned(),
            }),
            ShapeKind::Float => text.parse().map(Cell::Float).map_err(|_| "expected a number".to_owned()),
            ShapeKind::Bool => parse_bool(text).map_err(|_| "expected true or false".to_owned()),
            _ => parse_variant(text, self.item).map_err(|_| format!("expected one of {}", self.choices().join(", "))),
        };
        converted.map_err(|cause| {
            let flag = if self.is_positional() { String::new() } else { format!(" for '--{}'", self.name) };
            format!("invalid value {}{flag}: {cause}", quoted(text))
        })
    }
}

/// Returns the word that chooses a variant: `DryRun` is `dry-run`.
fn choice(variant: &Variant) -> String {
    if let Some(renamed) = &variant.renamed {
        return renamed.clone();
    }
    let mut word = String::new();
    let mut follows_lower = false;
    for character in variant.name.chars() {
        if character.is_uppercase() && follows_lower {
            word.push('-');
        }
        follows_lower = character.is_lowercase();
        word.extend(character.to_lowercase());
    }
    word
}

/// The values that a command line gives one field.
enum Given<'a> {
    One(Cell<'a>),
    Many(Vec<Cell<'a>>),
}

impl<'de> Deserializer<'de> for Given<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self {
            Given::One(cell) => cell.deserialize_any(visitor),
            Given::Many(cells) => visitor.visit_seq(SeqDeserializer::new(cells.into_iter())),
        }
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct newtype_struct
        seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl IntoDeserializer<'_, Error> for Given<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
