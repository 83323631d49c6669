//! Runs a script, once or from many seeds.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use kl_compiler::Roots;
use kl_runtime::scheduler::{self, IoOptions, Options};
use kl_runtime::sys;
use kl_runtime::value::object;

use crate::cli::arguments::{Cli, Running};
use crate::cli::compile::{REJECTED, say};
use crate::cli::explore::{Replay, explore};
use crate::cli::load::Loaded;
use crate::cli::repeated_input::RepeatedIo;

/// `EX_SOFTWARE`, for a fault of the VM itself.
const LEAKED: u8 = 70;

/// The script is left in `loaded`, so that the process can exit without spending time on freeing it.
pub(crate) fn run(cli: &Cli, loaded: &mut Option<Loaded>) -> Result<u8, u8> {
    let (script, running) = (Path::new(&cli.words[0]), &cli.running);
    let words: Vec<String> = cli.words.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let loaded = &*loaded.insert(Loaded::new(script, Roots::Main, words[1..].to_vec(), running)?);
    let main = loaded.executable.image().program.roots[0];
    if running.check_leaks {
        object::start_counting();
    }

    let child_descriptor_limit = sys::raise_descriptor_limit();
    let outcome = if let Some(count) = running.explore {
        let replay = Replay::new(&["vm"], running, words);
        let last = explore(loaded, main, running, &RepeatedIo::new(child_descriptor_limit), &replay);
        if last.outcome.status == 0 {
            say(format_args!("no failure in {count} seeds"));
        } else {
            last.output.show();
            say(format_args!("\n{}", last.explain(&replay)));
        }
        last.outcome
    } else {
        let timeline = cli.timeline.as_deref().map(create_timeline).transpose()?;
        let Running { workers, seed, stress, .. } = *running;
        let io = IoOptions { input: Box::new(std::io::stdin()), child_descriptor_limit };
        let arguments = loaded.arguments.clone();
        let options =
            Options { io, arguments, timeline, fault: cli.fault, workers, seed, stress, ..Options::default() };
        scheduler::run(loaded.executable.clone(), loaded.start(main), options)
    };

    if running.stats {
        loaded.show_stats(&outcome);
    }
    if running.check_leaks && outcome.complete && object::live_objects() != 0 {
        say(format_args!("error: {} objects were never freed", object::live_objects()));
        return Err(LEAKED);
    }
    Ok(outcome.status)
}

fn create_timeline(path: &Path) -> Result<Box<dyn Write + Send>, u8> {
    let refuse = |cause: &dyn std::fmt::Display| {
        say(format_args!("error: cannot write the timeline to {}: {cause}", path.display()));
        REJECTED
    };
    // As in `vm --timeline a.kl b.kl`, where the name of the trace was left out.
    if path.extension().is_some_and(|extension| extension == "kl") {
        return Err(refuse(&"that is the name of a script"));
    }
    Ok(Box::new(File::create(path).map_err(|error| refuse(&error))?))
}
