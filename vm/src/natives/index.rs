//! Finds a native by its name. The hash table is built when the VM is compiled, so natives cost a script nothing at its
//! start.

use super::TABLES;
use crate::abi::Binding;

/// More slots shorten a search, and take three bytes each.
const SLOTS: usize = 1024;

/// Each used slot holds the number of a table, and the index of a binding in it.
static INDEX: [Option<(u8, u8)>; SLOTS] = build();

pub(crate) fn binding(name: &str) -> Option<&'static Binding> {
    let mut slot = first_slot(name);
    loop {
        let (table, index) = INDEX[slot]?;
        let binding = &TABLES[usize::from(table)][usize::from(index)];
        if binding.name == name {
            return Some(binding);
        }
        slot = (slot + 1) % SLOTS;
    }
}

const fn build() -> [Option<(u8, u8)>; SLOTS] {
    let mut slots = [None; SLOTS];
    let mut used = 0;
    let mut table = 0;
    while table < TABLES.len() {
        let mut index = 0;
        while index < TABLES[table].len() {
            used += 1;
            assert!(used <= SLOTS / 2 && table <= 255 && index <= 255, "the index of natives needs more room");
            let mut slot = first_slot(TABLES[table][index].name);
            while slots[slot].is_some() {
                slot = (slot + 1) % SLOTS;
            }
            slots[slot] = Some((table as u8, index as u8));
            index += 1;
        }
        table += 1;
    }
    slots
}

/// The hash is FNV-1a.
const fn first_slot(name: &str) -> usize {
    let mut hash: u32 = 0x811c_9dc5;
    let mut rest = name.as_bytes();
    while let [byte, after @ ..] = rest {
        hash = (hash ^ *byte as u32).wrapping_mul(0x0100_0193);
        rest = after;
    }
    hash as usize % SLOTS
}
