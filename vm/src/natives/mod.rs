//! The table of natives: the functions that the library declares without a body, and those that lowering calls.
//!
//! The natives may use the runtime and `abi`, whose types keep raw words out of this layer.

mod bytes;
mod cell;
mod child;
mod cluster;
mod constant;
mod crypto;
mod csv;
mod date;
mod durable;
mod failure;
mod feed;
mod flags;
mod format;
mod fs;
mod gates;
mod generator;
mod host;
mod http;
mod index;
mod io;
mod json;
mod list;
mod lock;
mod lost;
mod mailbox;
mod map;
mod net;
mod number;
mod os;
mod path;
mod reading;
mod regex;
mod select;
mod session;
mod simulation;
mod sqlite;
mod start;
mod task;
#[cfg(test)]
mod tests;
mod text;
mod time;
mod toml;
mod value;

use kl_compiler::bytecode::{Inline, Intrinsic, Native};

pub(crate) use self::gates::gate_of;
pub(crate) use self::index::binding;
pub(crate) use self::lost::stand_in;
pub(crate) use self::simulation::{act, has_outside_effect};
use crate::abi::Binding;

static TABLES: &[&[Binding]] = &[
    bytes::NATIVES,
    cell::NATIVES,
    child::NATIVES,
    cluster::NATIVES,
    constant::NATIVES,
    crypto::NATIVES,
    date::NATIVES,
    csv::NATIVES,
    durable::NATIVES,
    failure::NATIVES,
    feed::NATIVES,
    flags::NATIVES,
    format::NATIVES,
    fs::NATIVES,
    gates::NATIVES,
    generator::NATIVES,
    host::NATIVES,
    http::client::NATIVES,
    http::files::NATIVES,
    http::server::NATIVES,
    http::urls::NATIVES,
    http::websocket::NATIVES,
    io::NATIVES,
    json::NATIVES,
    list::NATIVES,
    lock::NATIVES,
    mailbox::NATIVES,
    map::NATIVES,
    net::NATIVES,
    number::NATIVES,
    os::NATIVES,
    path::NATIVES,
    reading::any::NATIVES,
    reading::child::NATIVES,
    reading::connection::NATIVES,
    reading::file::NATIVES,
    regex::NATIVES,
    select::NATIVES,
    session::NATIVES,
    sqlite::NATIVES,
    start::NATIVES,
    simulation::NATIVES,
    task::NATIVES,
    text::NATIVES,
    time::NATIVES,
    toml::NATIVES,
    value::NATIVES,
];

/// The natives that are one instruction, and so have no Rust function.
const INSTRUCTIONS: &[&[(&str, Inline)]] = &[list::INSTRUCTIONS, number::INSTRUCTIONS];

/// Returns what the compiler needs to know of a native.
pub(crate) fn describe(name: &str) -> Option<Native> {
    if let Some(Binding { name, signature, can_fail, is_step, intrinsic, .. }) = binding(name) {
        return Some(Native {
            name,
            takes: signature.takes(),
            can_fail: *can_fail,
            is_step: *is_step,
            intrinsic: *intrinsic,
        });
    }
    let &(name, inline) = INSTRUCTIONS.iter().copied().flatten().find(|&&(other, _)| other == name)?;
    Some(Native { name, takes: 0, can_fail: false, is_step: false, intrinsic: Some(Intrinsic::Instruction(inline)) })
}
