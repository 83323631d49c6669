//! Runs a script.

use std::path::Path;

use kl_compiler::Roots;
use kl_runtime::scheduler::Options;
use kl_runtime::value::object;

use crate::cli::{EngineKind, Running};
use crate::compile::{compile, request, say};
use crate::engine::Engine;
use crate::image::Image;
use crate::interpreter::Interpreter;
use crate::jit::Jit;

/// `EX_SOFTWARE`, for a fault of the VM itself.
const LEAKED: u8 = 70;

pub(crate) fn run(script: &Path, arguments: Vec<String>, running: &Running) -> Result<u8, u8> {
    let image = Image::link(compile(&request(script, Roots::Main))?, arguments);
    let main = image.program.roots[0];
    let options = match running.workers {
        Some(workers) => Options { workers: workers.get(), ..Options::default() },
        None => Options::default(),
    };
    if running.check_leaks {
        object::start_census();
    }

    let (outcome, compiled) = if running.engine == EngineKind::Interp || running.trace_fiber {
        let engine = Box::leak(Box::new(Engine { image, runner: Interpreter::new(image, running.trace_fiber) }));
        (engine.run(main, options), 0)
    } else {
        let engine = &*Box::leak(Box::new(Engine { image, runner: Jit::new(image)? }));
        (engine.run(main, options), engine.runner.compiled())
    };

    if running.stats {
        for (name, number) in outcome.stats.iter().chain([&("functions compiled", compiled)]) {
            say(format_args!("{name}: {number}"));
        }
    }
    if running.check_leaks && outcome.complete && object::live_objects() != 0 {
        say(format_args!("error: {} objects were never freed", object::live_objects()));
        return Err(LEAKED);
    }
    Ok(outcome.status)
}
