//! What unwinds a task: an error or a cancel, with the places that it has passed through.

use std::any::Any;
use std::borrow::Cow;
use std::cell::OnceCell;
use std::fmt;
use std::sync::Arc;

/// A place in the program. Only the engine knows which function and line it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site(pub u32);

impl Site {
    /// A site that has no frames.
    pub const UNKNOWN: Site = Site(u32::MAX);

    /// Converts the `_site` parameter of a library function, which is -1 if that was called through a value.
    #[inline]
    pub fn from_argument(site: i64) -> Site {
        Site(site as u32)
    }
}

/// The fields of the script's `Error` struct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: Cow<'static, str>,
    pub message: String,
    pub code: Cow<'static, str>,
}

/// A script's value that a failure carries.
pub trait Thrown: Any {
    /// Returns the error as which a `catch` without a type sees the value.
    fn describe(&self) -> Error;

    /// Marks the value as shared, so that it may reach another task.
    fn share(&self);

    /// Returns another reference to the value.
    fn duplicate(&self) -> Box<dyn Thrown>;
}

impl Clone for Box<dyn Thrown> {
    fn clone(&self) -> Box<dyn Thrown> {
        self.duplicate()
    }
}

/// An error or a cancel in flight. A failure is one pointer wide, so that a `Result` of one stays in registers.
///
/// A failure may carry a value, so it is not `Send`. Threads that are not workers get an [`Error`] or a [`Summary`].
#[derive(Clone)]
pub struct Failure(Box<Details>);

#[derive(Clone)]
struct Details {
    payload: Payload,
    thrown: Option<Box<dyn Thrown>>,
    is_cancel: bool,
    /// The places that the failure has passed through since it began, or since it was last shared.
    sites: Sites,
}

#[derive(Clone)]
enum Payload {
    /// The failure has never been shared. The cell is empty until something needs the description of a thrown value.
    Local(OnceCell<Error>),
    /// The failure has ended a task, or an `Error` has thrown it again. All its copies share this part, so a chain of
    /// joins or of `throw`s copies nothing.
    Shared(Summary),
}

/// The texts and the trace of a failure. A summary holds no value, so any thread may have one.
#[derive(Clone)]
pub(crate) struct Summary {
    error: Arc<Error>,
    last: Arc<TraceSegment>,
}

/// The part of a trace up to one sharing of its failure, linked to the parts before it.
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

impl Summary {
    pub(crate) fn error(&self) -> &Error {
        &self.error
    }

    /// Returns the places that the failure had passed through, innermost first.
    pub(crate) fn trace(&self) -> Vec<Site> {
        let segments = Vec::from_iter(std::iter::successors(Some(&*self.last), |segment| segment.earlier.as_deref()));
        let mut trace = Vec::new();
        for segment in segments.iter().rev() {
            segment.sites.append_to(&mut trace);
        }
        trace
    }
}

pub type Fallible<T> = Result<T, Failure>;

impl Failure {
    #[cold]
    pub fn new(kind: &'static str, message: impl Into<String>) -> Failure {
        Error { kind: kind.into(), message: message.into(), code: "".into() }.into()
    }

    /// Returns a failure that carries a value. The value is described only when something needs that.
    pub fn carrying(thrown: impl Thrown) -> Failure {
        Failure::local(OnceCell::new(), Some(Box::new(thrown)))
    }

    /// Returns a failure that a durable run has saved.
    pub(crate) fn restored(error: Error, thrown: Option<Box<dyn Thrown>>, is_cancel: bool) -> Failure {
        let mut failure = Failure::local(error.into(), thrown);
        failure.0.is_cancel = is_cancel;
        failure
    }

    fn local(error: OnceCell<Error>, thrown: Option<Box<dyn Thrown>>) -> Failure {
        Failure(Box::new(Details { payload: Payload::Local(error), thrown, is_cancel: false, sites: Sites::default() }))
    }

    /// Returns the cancel of the running task, which no `catch` sees.
    pub fn cancel() -> Failure {
        let mut failure = Failure::new("cancelled", "the task was cancelled");
        failure.0.is_cancel = true;
        failure
    }

    pub fn error(&self) -> &Error {
        match &self.0.payload {
            Payload::Local(error) => error.get_or_init(|| self.describe_value()),
            Payload::Shared(summary) => summary.error(),
        }
    }

    fn describe_value(&self) -> Error {
        self.thrown().expect("a failure without texts carries a value").describe()
    }

    pub(crate) fn thrown(&self) -> Option<&dyn Thrown> {
        self.0.thrown.as_deref()
    }

    pub fn is_cancel(&self) -> bool {
        self.0.is_cancel
    }

    /// Returns the places that the failure has passed through, innermost first.
    pub fn trace(&self) -> Vec<Site> {
        let mut trace = if let Payload::Shared(summary) = &self.0.payload { summary.trace() } else { Vec::new() };
        self.0.sites.append_to(&mut trace);
        trace
    }

    pub fn pass_through(&mut self, site: Site) {
        self.0.sites.push(site);
    }

    /// Puts the failure in a form that is cloned in constant time and that any task may have, and returns its summary.
    pub(crate) fn share(&mut self) -> Summary {
        let (error, earlier) = match &mut self.0.payload {
            Payload::Local(error) => (Arc::new(error.take().unwrap_or_else(|| self.describe_value())), None),
            Payload::Shared(summary) if self.0.sites.distinct.is_empty() => return summary.clone(),
            Payload::Shared(summary) => (summary.error.clone(), Some(summary.last.clone())),
        };
        if let Some(thrown) = self.thrown() {
            thrown.share();
        }
        let sites = std::mem::take(&mut self.0.sites);
        let summary = Summary { error, last: Arc::new(TraceSegment { sites, earlier }) };
        self.0.payload = Payload::Shared(summary.clone());
        summary
    }

    /// Returns a failure with this one's trace, other texts and no value.
    pub(crate) fn reworded(mut self, error: Error) -> Failure {
        let Summary { last, .. } = self.share();
        self.0.payload = Payload::Shared(Summary { error: Arc::new(error), last });
        self.0.thrown = None;
        self
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::local(error.into(), None)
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
