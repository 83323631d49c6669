//! The kl compiler: source text in, woven bytecode out.
#![forbid(unsafe_code)]

mod source;
mod tree;
