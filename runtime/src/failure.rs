//! What unwinds a task: an error or a cancel, with the places that it has passed through.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

/// A place in the program. Only the engine knows which function and line it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site(pub u32);

/// The fields of the script's `Error` struct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: Cow<'static, str>,
    pub message: String,
    pub code: Cow<'static, str>,
}

/// An error or a cancel in flight. A failure is one pointer wide, so that a `Result` of one stays in registers.
#[derive(Clone)]
pub struct Failure(Box<Details>);

#[derive(Clone)]
struct Details {
    payload: Payload,
    is_cancel: bool,
    /// The places that the failure has passed through in this task.
    sites: Sites,
}

#[derive(Clone)]
enum Payload {
    /// The failure began in this task.
    Local(Error),
    /// The failure has ended another task. All that join that task share this part, so a chain of joins copies nothing.
    Shared(Arc<Error>, Arc<TraceSegment>),
}

/// The part of a trace that lies in one task, linked to the parts in the tasks before it.
struct TraceSegment {
    sites: Sites,
    earlier: Option<Arc<TraceSegment>>,
}

/// A list of sites in which a function that calls itself takes no room for its depth.
#[derive(Clone, Default)]
struct Sites {
    distinct: Vec<Site>,
    /// Positions in `distinct`, in order, each with how many more times its site follows itself.
    repeats: Vec<(usize, usize)>,
}

impl Sites {
    fn push(&mut self, site: Site) {
        if self.distinct.last() != Some(&site) {
            return self.distinct.push(site);
        }
        let last = self.distinct.len() - 1;
        match self.repeats.last_mut() {
            Some((position, times)) if *position == last => *times += 1,
            _ => self.repeats.push((last, 1)),
        }
    }

    fn append_to(&self, trace: &mut Vec<Site>) {
        let mut next = 0;
        for &(position, times) in &self.repeats {
            trace.extend(&self.distinct[next..=position]);
            trace.extend(std::iter::repeat_n(self.distinct[position], times));
            next = position + 1;
        }
        trace.extend(&self.distinct[next..]);
    }
}

pub type Fallible<T> = Result<T, Failure>;

impl Failure {
    #[cold]
    pub fn new(kind: &'static str, message: impl Into<String>) -> Failure {
        Error { kind: kind.into(), message: message.into(), code: "".into() }.into()
    }

    /// Returns the cancel of the running task, which no `catch` sees.
    pub fn cancel() -> Failure {
        let mut failure = Failure::new("cancelled", "the task was cancelled");
        failure.0.is_cancel = true;
        failure
    }

    pub fn error(&self) -> &Error {
        match &self.0.payload {
            Payload::Local(error) => error,
            Payload::Shared(error, _) => error,
        }
    }

    pub fn is_cancel(&self) -> bool {
        self.0.is_cancel
    }

    /// Returns the places that the failure has passed through, innermost first.
    pub fn trace(&self) -> Vec<Site> {
        let last = if let Payload::Shared(_, segment) = &self.0.payload { Some(&**segment) } else { None };
        let segments: Vec<&TraceSegment> = std::iter::successors(last, |segment| segment.earlier.as_deref()).collect();
        let mut trace = Vec::new();
        for sites in segments.iter().rev().map(|segment| &segment.sites).chain([&self.0.sites]) {
            sites.append_to(&mut trace);
        }
        trace
    }

    pub fn pass_through(&mut self, site: Site) {
        self.0.sites.push(site);
    }

    /// Returns this failure in a form that is cloned in constant time.
    pub(crate) fn into_shared(self) -> Failure {
        let Details { payload, is_cancel, sites } = *self.0;
        let (error, earlier) = match payload {
            Payload::Local(error) => (Arc::new(error), None),
            Payload::Shared(error, segment) => (error, Some(segment)),
        };
        let payload = Payload::Shared(error, Arc::new(TraceSegment { sites, earlier }));
        Failure(Box::new(Details { payload, is_cancel, sites: Sites::default() }))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure(Box::new(Details { payload: Payload::Local(error), is_cancel: false, sites: Sites::default() }))
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.error().fmt(formatter)
    }
}

/// The drop is a loop, so that no length of chain overflows the stack.
impl Drop for TraceSegment {
    fn drop(&mut self) {
        let mut next = self.earlier.take();
        while let Some(mut segment) = next.and_then(Arc::into_inner) {
            next = segment.earlier.take();
        }
    }
}
