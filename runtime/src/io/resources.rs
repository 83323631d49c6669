//! What one run keeps of the outside between calls: its standard input, its children, its idle HTTP connections, and
//! the wait for Ctrl-C.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::child::Children;
use super::descriptor_limit;
use super::files::File;
use super::http::Client;
use super::input::Input;
use super::poller::Sources;
use super::reader::Reader;
use super::turns::Event;

pub struct Io {
    pub input: Arc<Reader<File>>,
    pub children: Arc<Children>,
    pub client: Arc<Client>,
    /// Only those who wait hold it.
    interrupt: Mutex<Weak<Event>>,
}

impl Io {
    pub(crate) fn new(sources: &Arc<Sources>, input: Input) -> Io {
        descriptor_limit::raise();
        let (children, client) = (Children::new(sources.clone()), Client::new(sources.clone()));
        let input = File::reader("standard input".into(), input.source()).into();
        Io { input, children: children.into(), client: client.into(), interrupt: Mutex::default() }
    }

    pub fn next_interrupt(&self) -> impl Future<Output = ()> + use<> {
        let mut awaited = self.interrupt.lock();
        let event = awaited.upgrade().unwrap_or_default();
        *awaited = Arc::downgrade(&event);
        async move { event.wait().await }
    }

    /// Tells whether any task was waiting for it.
    pub(crate) fn deliver_interrupt(&self) -> bool {
        let awaited = std::mem::take(&mut *self.interrupt.lock());
        awaited.upgrade().inspect(|event| event.set()).is_some()
    }
}
