//! Writes the events that had a part in a failure as lines of text.

use std::cell::RefCell;
use std::fmt::Write;

use foldhash::{HashMap, HashSet};

use super::nearness::nearest;
use super::relevance::Line;
use super::{Event, Link, Story, Telling};
use crate::failure::Site;
use crate::report::{Identity, Reporter, TraceFrame, grouped, listed};

/// A short story has about this many lines at the most: detail against fitting on two screens.
const MAX_LINES: usize = 36;

impl Story {
    /// `is_shrunk` says that each of the simulation's choices is needed for the failure.
    pub(crate) fn tell(&self, reporter: &Reporter, is_shrunk: bool, telling: Telling) -> String {
        let known = RefCell::new(HashMap::default());
        let in_script =
            |&site: &Site| *known.borrow_mut().entry(site).or_insert_with(|| own_frame(reporter, &[site]).is_some());
        let is_the_scripts = |event: &Event| match event.links[..] {
            [Link::Connection(_), ..] | [Link::ResultOf(_), ..] => true,
            [Link::Object(object)] => in_script(&object.made_at) || event.sites.iter().any(in_script),
            _ => event.effect.is_choice() || event.sites.iter().any(in_script),
        };
        let verdict = reporter.verdict().cloned().unwrap_or_default();
        let all = fold_repeats(self.relevant(&verdict, is_shrunk, is_the_scripts));
        let length = all.len();
        let lines = if telling == Telling::Short { nearest(all, &verdict, MAX_LINES) } else { all };

        let mut page = Page { reporter, text: String::new(), places: HashSet::default(), named: Vec::new() };
        if self.is_cut {
            page.aside("... earlier steps");
        }
        for line in &lines {
            page.line(line);
        }
        let mut text = page.finish();
        if !self.spinners.is_empty() {
            let spinners = listed("task", &Vec::from_iter(self.spinners.iter().copied()));
            _ = writeln!(text, "  {spinners} seemed to spin, and got less and less of the clock");
        }
        if lines.len() < length {
            let (shown, length) = (lines.len(), grouped(length));
            _ = writeln!(
                text,
                "  These {shown} of its {length} steps seem the nearest to the failure. A replay with `--story` tells all."
            );
        }
        text
    }
}

fn own_frame(reporter: &Reporter, sites: &[Site]) -> Option<TraceFrame> {
    sites.iter().flat_map(|&site| (reporter.locate)(site)).find(|frame| !frame.in_library)
}

fn fold_repeats(lines: Vec<Line<'_>>) -> Vec<Line<'_>> {
    let are_alike =
        |a: &Line, b: &Line| (a.event.task, &a.event.sites, &a.words) == (b.event.task, &b.event.sites, &b.words);
    let fold = |alike: &[Line<'_>]| match alike.len() {
        1 => alike[0].words.clone(),
        times => format!("{} ({} times)", alike[0].words, grouped(times)),
    };
    lines.chunk_by(are_alike).map(|alike| Line { event: alike[0].event, words: fold(alike) }).collect()
}

struct Page<'r> {
    reporter: &'r Reporter,
    text: String,
    /// The places whose source line has been shown.
    places: HashSet<String>,
    /// The mailboxes, locks and cells that the lines name.
    named: Vec<Identity>,
}

impl Page<'_> {
    fn line(&mut self, Line { event, words }: &Line<'_>) {
        let mark = if event.effect.is_choice() { '*' } else { ' ' };
        let actor = event.task.map(|task| format!("task {task} ")).unwrap_or_default();
        _ = write!(self.text, "{:>10.3} ms {mark} {actor}{words}", event.time as f64 / 1e6);
        let frame = own_frame(self.reporter, &event.sites);
        if let Some(frame) = &frame {
            _ = write!(self.text, ", in {} at {}", frame.function, frame.place);
        }
        self.text.push('\n');
        if let Some(frame) = frame.filter(|frame| self.places.insert(frame.place.clone())) {
            self.aside(&format!("  | {}", frame.short_line()));
        }
        let objects =
            event.links.iter().filter_map(|link| if let &Link::Object(object) = link { Some(object) } else { None });
        self.named.extend(objects.filter(|object| words.contains(&object.to_string())));
    }

    fn aside(&mut self, words: &str) {
        _ = writeln!(self.text, "{:16}{words}", "");
    }

    fn finish(mut self) -> String {
        self.named.sort_unstable_by_key(|object| (object.kind as u8, object.number));
        self.named.dedup();
        for object in &self.named {
            if let Some(place) = self.reporter.place(object.made_at) {
                _ = writeln!(self.text, "  {object} was made {place}");
            }
        }
        self.text
    }
}
