//! Samples a script as it runs, and says where its time has gone in terms of its source.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use kl_compiler::bytecode::{Origin, Program, SiteId};

use super::Script;
use crate::engines::Executable;
use crate::sampler::{Frame, Sampler};

const SCHEDULER: &str = "(scheduler)";
const COMPILER: &str = "(compiling to bytecode)";
const JIT: &str = "(compiling to machine code)";
const OTHER_THREADS: &str = "(other threads)";
const OMITTED: &str = "(outer calls left out)";
const LOST: &str = "(lost samples)";

pub struct Profiler {
    executable: Arc<Executable>,
    sampler: Arc<Sampler>,
    compile_time: Duration,
}

/// The processor time of a run, by its stacks of calls. Without samples it has no stacks.
#[derive(Default)]
pub struct Profile {
    pub samples: u64,
    pub by_function: Breakdown,
    pub by_line: Breakdown,
}

#[derive(Default)]
pub struct Breakdown {
    pub frames: Vec<ProfileFrame>,
    /// Each stack has indices into `frames`, from the outermost call on. No two are the same, and none is empty.
    pub stacks: Vec<(Vec<u32>, Duration)>,
}

/// A function or one of its lines, or else some work of the VM's own, which has a name in brackets and no line.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProfileFrame {
    pub name: String,
    pub line: Option<SourceLine>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLine {
    pub path: String,
    pub number: u32,
    pub text: String,
    pub in_library: bool,
}

impl Script {
    /// Samples the runs of a script that has not run yet, and whose compiling has taken this much processor time. This sets
    /// a signal handler for the whole process.
    pub fn profile(&self, compile_time: Duration) -> io::Result<Profiler> {
        let sampler = Sampler::start()?;
        self.0.sample_with(sampler.clone());
        Ok(Profiler { executable: self.0.clone(), sampler, compile_time })
    }
}

impl Profiler {
    /// The run need not be over.
    pub fn finish(self) -> Profile {
        let samples = self.sampler.finish();
        if samples.tally.samples == 0 {
            return Profile::default();
        }
        let [by_function, by_line] = [Detail::Function, Detail::Line].map(|detail| {
            let mut builder = BreakdownBuilder::new(&self.executable.image().program, detail);
            for (stack, time) in &samples.tally.stacks {
                builder.add_sampled(stack, *time);
            }
            builder.add_measured(COMPILER, self.compile_time);
            builder.add_measured(OTHER_THREADS, samples.other_threads);
            builder.finish()
        });
        Profile { samples: samples.tally.samples, by_function, by_line }
    }
}

#[derive(Clone, Copy)]
enum Detail {
    Function,
    Line,
}

struct BreakdownBuilder<'a> {
    program: &'a Program,
    detail: Detail,
    frames: Vec<ProfileFrame>,
    indices: HashMap<ProfileFrame, u32>,
    /// The frames at each site that has been met, innermost first. There are several if calls were inlined.
    at_site: HashMap<SiteId, Vec<u32>>,
    stacks: HashMap<Vec<u32>, Duration>,
}

impl<'a> BreakdownBuilder<'a> {
    fn new(program: &'a Program, detail: Detail) -> Self {
        let (indices, at_site, stacks) = Default::default();
        BreakdownBuilder { program, detail, frames: Vec::new(), indices, at_site, stacks }
    }

    fn add_sampled(&mut self, frames: &[Frame], time: Duration) {
        let mut stack = Vec::new();
        for &frame in frames {
            match frame {
                Frame::Site(site) => stack.extend_from_slice(self.frames_at(site)),
                Frame::Compiling => stack.push(self.own_work(JIT)),
                Frame::Omitted => stack.push(self.own_work(OMITTED)),
                Frame::Lost => stack.push(self.own_work(LOST)),
                Frame::Code(_) => unreachable!("the sampler has resolved each address"),
            }
        }
        if stack.is_empty() {
            stack.push(self.own_work(SCHEDULER));
        }
        stack.reverse();
        *self.stacks.entry(stack).or_default() += time;
    }

    fn add_measured(&mut self, name: &str, time: Duration) {
        if !time.is_zero() {
            let stack = vec![self.own_work(name)];
            self.stacks.insert(stack, time);
        }
    }

    fn frames_at(&mut self, site: SiteId) -> &[u32] {
        if !self.at_site.contains_key(&site) {
            let program = self.program;
            let sites = std::iter::successors(Some(site), |&site| program.sites[site].caller);
            let frames = sites.filter_map(|site| self.frame(site)).collect();
            self.at_site.insert(site, frames);
        }
        &self.at_site[&site]
    }

    /// An adapter has no frame, as in a trace.
    fn frame(&mut self, site: SiteId) -> Option<u32> {
        let function = &self.program.functions[self.program.sites[site].function];
        if function.origin == Origin::Adapter {
            return None;
        }
        let place = self.program.locate(match self.detail {
            Detail::Function => function.site,
            Detail::Line => site,
        });
        let (path, text) = (place.path.into(), place.text.trim().into());
        let line = SourceLine { path, number: place.line, text, in_library: place.in_library };
        Some(self.index(ProfileFrame { name: function.name.clone(), line: Some(line) }))
    }

    fn own_work(&mut self, name: &str) -> u32 {
        self.index(ProfileFrame { name: name.into(), line: None })
    }

    fn index(&mut self, frame: ProfileFrame) -> u32 {
        *self.indices.entry(frame).or_insert_with_key(|frame| {
            self.frames.push(frame.clone());
            self.frames.len() as u32 - 1
        })
    }

    /// The stacks are sorted, so that those with the same callers stand together in a flame graph.
    fn finish(self) -> Breakdown {
        let mut stacks = Vec::from_iter(self.stacks);
        stacks.sort_unstable();
        Breakdown { frames: self.frames, stacks }
    }
}
