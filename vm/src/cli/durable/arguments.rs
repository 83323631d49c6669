//! The commands of `vm durable`.

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::arguments::Running;

/// Works with the folder of a program that was started with `vm --durable DIR FILE`.
#[derive(Parser)]
#[command(name = "vm durable", bin_name = "vm durable", disable_help_subcommand = true)]
pub(crate) struct DurableCli {
    #[command(subcommand)]
    pub(super) command: DurableCommand,

    #[command(flatten)]
    pub(crate) running: Running,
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
