//! The natives of `Map`.

use kl_runtime::value::{Map, Value, ValueRef};

use crate::abi::natives;

natives!(
    #[native("Map.len")]
    fn len(map: &Map) -> usize {
        map.len()
    }

    #[native("Map.contains")]
    fn contains(map: &Map, key: ValueRef<'_>) -> bool {
        map.get(key).is_some()
    }

    #[native("Map.get")]
    fn get(map: &Map, key: ValueRef<'_>) -> Option<Value> {
        map.get(key).map(ValueRef::to_owned)
    }

    #[native("Map.remove")]
    fn remove(map: &mut Map, key: ValueRef<'_>) -> Option<Value> {
        map.remove(key)
    }

    /// Returns the position of the next entry for a `for` loop, or the greatest `int` if there is none.
    #[native("Map.entry_from")]
    fn entry_from(map: &Map, position: i64) -> i64 {
        map.position_from(position as usize).map_or(i64::MAX, |position| position as i64)
    }

    #[native("Map.key_at")]
    fn key_at(map: &Map, position: i64) -> Value {
        map.entry(position as usize).0.to_owned()
    }

    #[native("Map.value_at")]
    fn value_at(map: &Map, position: i64) -> Value {
        map.entry(position as usize).1.to_owned()
    }
);
