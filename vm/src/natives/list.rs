//! The natives of `List`.

use kl_compiler::bytecode::{Inline, Unary};
use kl_runtime::failure::Fallible;
use kl_runtime::value::{List, Value, ValueRef, check_size};

use super::text::{clamp, count, index};
use crate::abi::{Context, NativeCall, TakenRest, Utf8, natives, out_of_range};

pub(super) const INSTRUCTIONS: &[(&str, Inline)] =
    &[("List.len", Inline::Unary(Unary::Length)), ("List.push", Inline::Push)];

natives!(
    /// Makes a list literal, which is too short to pass the limit of a size.
    #[native("List.of")]
    fn of(call: &NativeCall, items: TakenRest<'_>) -> Fallible<List> {
        List::of_values(call.result, call.parameters.len(), items)
    }

    #[native("List.filled")]
    fn filled(call: &NativeCall, length: i64, item: ValueRef<'_>) -> Fallible<List> {
        List::filled(call.result, count(length)?, item)
    }

    #[native("List.insert")]
    fn insert(list: &mut List, at: i64, item: Value) -> Fallible<()> {
        let at = index(at, list.len() + 1).map_err(|_| out_of_range(at, list.len()))?;
        list.insert(at, item)
    }

    #[native("List.remove")]
    fn remove(list: &mut List, at: i64) -> Fallible<Value> {
        list.remove(at as usize).ok_or_else(|| out_of_range(at, list.len()))
    }

    #[native("List._remove_last")]
    fn remove_last(list: &mut List) -> Value {
        list.remove(list.len().wrapping_sub(1)).expect("the library has tested that the list is not empty")
    }

    /// The room is only a wish, so a list that could not have so much gets none.
    #[native("List._with_room")]
    fn with_room(call: &NativeCall, room: i64) -> List {
        List::new(call.result, room as usize)
            .or_else(|_| List::new(call.result, 0))
            .expect("an empty list is within the limit")
    }

    /// Leaves what the `..rest` of a list pattern binds.
    #[native("List.keep")]
    fn keep(list: &mut List, from: i64, to: i64) {
        list.keep(clamp(from, to, list.len()));
    }

    #[native("List.truncate")]
    fn truncate(list: &mut List, length: i64) -> Fallible<()> {
        list.keep(0..count(length)?.min(list.len()));
        Ok(())
    }

    #[native("List.clear")]
    fn clear(list: &mut List) {
        list.clear();
    }

    #[native("List.extend")]
    fn extend(list: &mut List, more: &List) -> Fallible<()> {
        list.extend(more)
    }

    #[native("List.reverse")]
    fn reverse(list: &mut List) {
        list.reverse();
    }

    #[native("List.sort")]
    fn sort(list: &mut List) {
        list.sort();
    }

    #[native("List._sort_like")]
    fn sort_like(list: &mut List, keys: &List) {
        list.sort_like(keys);
    }

    #[native("List.slice")]
    fn slice(list: &List, from: i64, to: i64) -> List {
        list.slice(clamp(from, to, list.len()))
    }

    #[native("List.join", step = false)]
    fn join(context: &mut Context<'_>, list: &List, separator: ValueRef<'_>) -> Fallible<Utf8> {
        let between = separator.as_string().unwrap_or_default();
        if let Some(joined) = Utf8::of_strings(list, between) {
            return joined;
        }
        check_size("string", list.len().saturating_sub(1), between.len())?;
        Utf8::joined(context, list.iter().flat_map(|item| [separator, item]).skip(1))
    }
);
