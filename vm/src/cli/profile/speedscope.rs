//! Writes a profile in the JSON format of speedscope, with one view by function and one by line.

use std::io::{self, BufWriter, Write};

use kl_vm::tooling::{Breakdown, Profile, ProfileFrame};
use serde::Serialize;

/// Speedscope knows its own format by this name.
const SCHEMA: &str = "https://www.speedscope.app/file-format-schema.json";

#[derive(Serialize)]
struct Document<'a> {
    #[serde(rename = "$schema")]
    schema: &'a str,
    name: &'a str,
    exporter: &'a str,
    shared: Shared<'a>,
    profiles: [View<'a>; 2],
}

#[derive(Serialize)]
struct Shared<'a> {
    frames: Vec<Frame<'a>>,
}

#[derive(Serialize)]
struct Frame<'a> {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "sampled", rename_all = "camelCase")]
struct View<'a> {
    name: String,
    unit: &'a str,
    start_value: u128,
    end_value: u128,
    samples: Vec<Vec<u32>>,
    weights: Vec<u128>,
}

pub(super) fn write(profile: &Profile, title: &str, file: impl Write) -> io::Result<()> {
    let Profile { by_function, by_line, .. } = profile;
    let functions = by_function.frames.iter().map(|each| frame(each, each.name.clone()));
    // A flame graph shows only names, so the name of a line has its number.
    let lines = by_line.frames.iter().map(|each| match &each.line {
        Some(line) => frame(each, format!("{}:{}", each.name, line.number)),
        None => frame(each, each.name.clone()),
    });
    let document = Document {
        schema: SCHEMA,
        name: title,
        exporter: concat!("vm ", env!("CARGO_PKG_VERSION")),
        shared: Shared { frames: functions.chain(lines).collect() },
        profiles: [
            view(format!("{title} by function"), by_function, 0),
            view(format!("{title} by line"), by_line, by_function.frames.len() as u32),
        ],
    };
    let mut file = BufWriter::new(file);
    serde_json::to_writer(&mut file, &document)?;
    file.flush()
}

fn frame(frame: &ProfileFrame, name: String) -> Frame<'_> {
    let line = frame.line.as_ref();
    Frame { name, file: line.map(|line| &*line.path), line: line.map(|line| line.number) }
}

/// The frames of the breakdown start at this index in the shared list.
fn view(name: String, breakdown: &Breakdown, first_frame: u32) -> View<'static> {
    let samples = breakdown.stacks.iter().map(|(stack, _)| stack.iter().map(|frame| first_frame + frame).collect());
    let weights = Vec::from_iter(breakdown.stacks.iter().map(|(_, time)| time.as_nanos()));
    let end_value = weights.iter().sum();
    View { name, unit: "nanoseconds", start_value: 0, end_value, samples: samples.collect(), weights }
}
