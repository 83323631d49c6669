//! The table of natives: the functions that the library declares without a body, and those that lowering calls.

mod binding;
mod child;
mod failure;
mod fs;
mod generator;
mod http;
mod io;
mod json;
mod list;
mod lock;
mod mailbox;
mod map;
mod net;
mod number;
mod os;
mod regex;
mod select;
mod start;
mod switch;
mod task;
mod text;
mod time;
mod value;
mod waiting;

use std::sync::LazyLock;

pub(crate) use binding::Binding;
use foldhash::HashMap;
use kl_compiler::bytecode::Native;

const TABLES: &[&[Binding]] = &[
    child::NATIVES,
    failure::NATIVES,
    fs::NATIVES,
    generator::NATIVES,
    http::NATIVES,
    io::NATIVES,
    json::NATIVES,
    list::NATIVES,
    lock::NATIVES,
    mailbox::NATIVES,
    map::NATIVES,
    net::NATIVES,
    number::NATIVES,
    os::NATIVES,
    regex::NATIVES,
    select::NATIVES,
    start::NATIVES,
    switch::NATIVES,
    task::NATIVES,
    text::NATIVES,
    time::NATIVES,
    value::NATIVES,
];

static BINDINGS: LazyLock<HashMap<&str, &Binding>> =
    LazyLock::new(|| TABLES.iter().copied().flatten().map(|binding| (binding.name, binding)).collect());

pub(crate) fn binding(name: &str) -> Option<&'static Binding> {
    BINDINGS.get(name).copied()
}

/// What the compiler needs to know of a native.
pub(crate) fn describe(name: &str) -> Option<Native> {
    let binding @ &Binding { name, takes, can_fail, .. } = binding(name)?;
    Some(Native { name, takes, can_fail, is_step: switch::is_step(binding) })
}
