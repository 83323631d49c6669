//! A host's end of a script's mailbox.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use kl_runtime::bridge;
use kl_runtime::scheduler::RemoteMailbox;
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::error::Error;
use super::link::Link;
use super::waiting::block_on;

/// A script's `Mailbox<T>`, for a host to send to and receive from.
///
/// The script makes the mailbox, and the host gets it as any other value: in the result of a call, in an argument of a host
/// function, or in a message. The host can pass it back in the same ways, but only to the same run. A clone is the same
/// mailbox, and any thread may use one. The host waits in line with the script's tasks.
///
/// Messages that are in the mailbox when the run ends can still be received.
pub struct Mailbox<T> {
    inner: Arc<Inner>,
    message: PhantomData<fn(T) -> T>,
}

struct Inner {
    mailbox: RemoteMailbox,
    link: Arc<Link>,
}

impl<T> Mailbox<T> {
    /// Closes the mailbox, and wakes all who wait on it. Dropping a mailbox does not close it.
    pub fn close(&self) {
        self.inner.mailbox.close();
    }
}

impl<T: Serialize> Mailbox<T> {
    /// Sends a message, and blocks the thread while the mailbox is full.
    pub fn put(&self, message: &T) -> Result<(), Error> {
        block_on(self.put_async(message))
    }

    /// Sends a message, and waits while the mailbox is full. If the future is dropped, the message has been sent whole or
    /// not at all.
    pub fn put_async<'m>(&'m self, message: &T) -> impl Future<Output = Result<(), Error>> + Send + use<'m, T> {
        let Inner { mailbox, link } = &*self.inner;
        let message = link.enter(|| bridge::to_value(message, mailbox.message_shape()));
        let sending = message.map(|message| mailbox.put(message));
        async move {
            let sending = sending.map_err(|mismatch| Error::mismatch("cannot send the message", &mismatch))?;
            if link.is_over() {
                return Err(Error::Ended(link.end.wait().await));
            }
            let is_sent = link.end.wait().before_end(sending).await.map_err(Error::Ended)?;
            if is_sent { Ok(()) } else { Err(Error::Closed) }
        }
    }
}

impl<T: DeserializeOwned> Mailbox<T> {
    /// Receives a message, and blocks the thread until there is one. Returns `None` once the mailbox is closed and empty.
    pub fn next(&self) -> Result<Option<T>, Error> {
        block_on(self.next_async())
    }

    /// Receives a message, and waits until there is one. Returns `None` once the mailbox is closed and empty. No message is
    /// lost if the future is dropped.
    pub async fn next_async(&self) -> Result<Option<T>, Error> {
        let Inner { mailbox, link } = &*self.inner;
        let receiving = mailbox.next(|message| link.enter(|| bridge::from_value(message)));
        let received = link.end.wait().before_end(receiving).await.map_err(Error::Ended)?;
        received.transpose().map_err(|mismatch| Error::mismatch("cannot receive the message", &mismatch))
    }
}

impl<T> Serialize for Mailbox<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        bridge::serialize_handle(serializer, |_| {
            if Link::current().is_some_and(|current| Arc::ptr_eq(&current, &self.inner.link)) {
                Ok(self.inner.mailbox.value().to_owned())
            } else {
                Err("the mailbox belongs to another run".into())
            }
        })
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Mailbox<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Mailbox<T>, D::Error> {
        let value = bridge::deserialize_handle::<T, D>(deserializer)?;
        let link = Link::current().ok_or_else(|| de::Error::custom("a mailbox can only come from a run"))?;
        let mailbox = RemoteMailbox::new(link.run(), link.executable.clone(), value);
        let mailbox = mailbox.ok_or_else(|| de::Error::custom("the value is not a mailbox"))?;
        Ok(Mailbox { inner: Arc::new(Inner { mailbox, link }), message: PhantomData })
    }
}

impl<T> Clone for Mailbox<T> {
    fn clone(&self) -> Mailbox<T> {
        Mailbox { inner: self.inner.clone(), message: PhantomData }
    }
}

impl<T> fmt::Debug for Mailbox<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "<{}>", self.inner.mailbox.value().shape().name)
    }
}
