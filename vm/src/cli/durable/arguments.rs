//! The commands of `vm durable`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

use crate::arguments::Running;

/// Works with the folder of a program that was started with `vm --durable DIR FILE`.
#[derive(Parser)]
#[command(name = "vm durable", bin_name = "vm durable", disable_help_subcommand = true)]
pub(super) struct DurableCli {
    #[command(subcommand)]
    pub(super) command: DurableCommand,

    #[command(flatten)]
    pub(super) running: Running,
}

impl DurableCli {
    pub(super) fn read(words: Vec<OsString>) -> DurableCli {
        let cli = DurableCli::parse_from(words);
        if cli.running.is_simulated() {
            let message = "a durable program runs on the real clock; to simulate its crashes, use `vm --explore N --crashes FILE`";
            DurableCli::command().error(ErrorKind::ArgumentConflict, message).exit();
        }
        cli
    }
}

#[derive(Subcommand)]
pub(super) enum DurableCommand {
    /// Go on with the source that is stored in DIR
    Resume {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Show whether the program runs, and where each of its tasks is
    Status {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Show it as JSON
        #[arg(long)]
        json: bool,
    },
    /// Queue a message for an inbox, whether or not the program runs
    Send {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// The name that the script has given to `durable.inbox`
        name: String,
        #[arg(allow_negative_numbers = true)]
        json: String,
        /// Ignore the message if the inbox has had one with this key
        #[arg(long, value_name = "KEY")]
        id: Option<String>,
    },
    /// Cancel all the tasks, now or at the next resume
    Cancel {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Tell whether FILE could resume DIR, and change nothing
    Check {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        file: PathBuf,
    },
}
