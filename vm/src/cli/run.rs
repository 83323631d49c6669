//! Runs a script, once or from many seeds.

use std::mem::ManuallyDrop;

use kl_vm::tooling::{
    Entries, EntryPoint, Options, RunResult, SimulationOptions, live_objects, names, start_counting, sys,
};

use crate::arguments::Cli;
use crate::durable;
use crate::explore::{Replay, Search};
use crate::load::{load, new_run, not_started, options_of_one_run, run_to_end, show_stats, warn_of_unused_choices};
use crate::profile::{self, Requested};
use crate::repeated_input::RepeatedIo;
use crate::report::say;

/// `EX_SOFTWARE`, for a fault of the VM itself.
const LEAKED: u8 = 70;

/// Returns the exit status. `advise` is called if the script is refused.
pub(crate) fn run(cli: &Cli, advise: impl FnOnce()) -> u8 {
    profile::finish(try_run(cli, advise).unwrap_or_else(|status| status))
}

fn try_run(cli: &Cli, advise: impl FnOnce()) -> Result<u8, u8> {
    let running = &cli.running;
    if let Some(folder) = &cli.durable {
        return durable::run(folder, Some(&cli.words), running, cli.timeline.as_deref(), cli.profile.as_deref());
    }
    let profile = cli.profile.as_deref().map(Requested::new);
    // The process ends right after this run, so freeing the script would only cost time.
    let script = ManuallyDrop::new(load(cli.root(), Entries::Main, running).inspect_err(|_| advise())?);
    if let Some(profile) = profile {
        profile.start(&script, cli.root().path())?;
    }
    let main = script.entries().next().expect("a script that compiles has a `main`");
    let arguments = Vec::from_iter(cli.words[1..].iter().map(names::to_script));
    if running.check_leaks {
        start_counting();
    }
    let result = if running.explore.is_some() || running.story {
        explore(main, cli, &arguments)?
    } else {
        run_once(main, cli, arguments)?
    };
    warn_of_unused_choices(&result);
    if running.stats {
        show_stats(&script, &result);
    }
    if running.check_leaks {
        check_for_leaks(&result)?;
    }
    Ok(result.status)
}

pub(crate) fn check_for_leaks(result: &RunResult) -> Result<(), u8> {
    if result.is_complete && live_objects() != 0 {
        say(format_args!("error: {} objects were never freed", live_objects()));
        return Err(LEAKED);
    }
    Ok(())
}

fn run_once(main: EntryPoint<'_>, cli: &Cli, arguments: Vec<String>) -> Result<RunResult, u8> {
    let simulation =
        cli.running.simulation().map(|simulation| SimulationOptions { injection: cli.fault, ..simulation });
    let options = Options { simulation, ..options_of_one_run(&cli.running, cli.timeline.as_deref(), arguments)? };
    new_run(main, options, None).and_then(|run| run_to_end(run, None)).map_err(not_started)
}

fn explore(main: EntryPoint<'_>, cli: &Cli, arguments: &[String]) -> Result<RunResult, u8> {
    let running = &cli.running;
    let io = RepeatedIo::new(sys::raise_descriptor_limit());
    let words = cli.words.iter().map(|word| word.to_string_lossy().into_owned());
    let words = cli.is_code.then(|| "-e".into()).into_iter().chain(words).collect();
    let search = Search { entry: main, arguments, running, io: &io, replay: Replay::new(&["vm"], running, words) };
    let last = search.run().map_err(not_started)?;
    if last.result.status == 0 && running.story {
        last.output.show();
    } else if last.result.status == 0 {
        say(format_args!("no failure in {} seeds", search.seed_count()));
    } else {
        last.output.show();
        say(format_args!("\n{}", search.explain(&last).map_err(not_started)?));
    }
    Ok(last.result)
}
