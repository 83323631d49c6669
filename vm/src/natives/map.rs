//! The natives of `Map`.

use kl_runtime::value::{Map, Value, ValueRef};

use crate::abi::{Part, natives};

natives!(
    #[native("Map.len")]
    fn len(map: &Map) -> usize {
        map.len()
    }

    #[native("Map.contains")]
    fn contains(map: &Map, key: ValueRef<'_>) -> bool {
        map.get(key).is_some()
    }

    #[native("Map.get", intrinsic = Load)]
    fn get<'m>(map: &'m Map, key: ValueRef<'_>) -> Option<Part<'m>> {
        map.get(key).map(Part)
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

    #[native("Map.key_at", intrinsic = Load)]
    fn key_at(map: &Map, position: i64) -> Part<'_> {
        Part(map.entry(position as usize).0)
    }

    #[native("Map.value_at", intrinsic = Load)]
    fn value_at(map: &Map, position: i64) -> Part<'_> {
        Part(map.entry(position as usize).1)
    }
);
