//! Runs kl scripts inside a Rust program.
//!
//! A [`Compiler`] turns a script into a [`Program`]. A [`Run`] of that program has tasks and threads of its own, and the
//! host calls the script's `pub` functions in it. Values cross in both directions by [serde](https://serde.rs).
//!
//! ```
//! use kl_vm::{Compiler, Module};
//!
//! let shop = Module::new("shop", "pub fn price(item: string) -> int;")
//!     .function("price", |item: String| Ok(if item == "tea" { 3 } else { 5 }));
//!
//! let source = "
//!     import shop;
//!     pub fn total(items: List<string>) -> int {
//!         var sum = 0;
//!         for item in items { sum += shop.price(item); }
//!         sum
//!     }";
//! let program = Compiler::new().module(shop).compile("till.kl", source)?;
//!
//! let run = program.start()?;
//! let total: i64 = run.call("total", (["tea", "cake"],))?;
//! assert_eq!(total, 8);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The library sets no signal handler and no global allocator, and changes no resource limit. `docs/embedding.md` is the
//! guide, and says what limiting a script's imports does and does not protect against.
#![warn(missing_docs)]

// Each layer uses only those before it: `abi`, `natives`, `library`, `image`, `sampler`, `engines`, `durable`, `api`,
// `tooling`.
mod abi;
mod api;
mod durable;
mod engines;
mod image;
mod library;
mod natives;
mod sampler;
#[doc(hidden)]
pub mod tooling;

pub use api::call::Call;
pub use api::compiler::Compiler;
pub use api::diagnostic::{CompileError, Diagnostic, Location};
pub use api::error::{Error, Exit, ScriptError};
pub use api::function::Function;
pub use api::mailbox::Mailbox;
pub use api::module::Module;
pub use api::options::{Capture, RunOptions};
pub use api::program::Program;
pub use api::run::Run;

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Guide;
