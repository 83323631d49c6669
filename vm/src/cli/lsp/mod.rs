//! `vm lsp`: a language server on standard input and output.
//!
//! One thread takes the messages in order. An analysis of a document serves all the requests about it up to the next edit.
//! Diagnostics are published when no message is waiting, so a burst of keys costs one analysis.

mod answer;
mod completion;
mod documents;
mod library_files;
mod lines;
mod rename;
mod routes;
mod syntax;
mod transport;
mod view;

use std::ffi::OsString;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use clap::Parser;
use kl_vm::tooling::ide::Depth;
use lsp_server::{ErrorCode, Message, Notification, Request, Response, ResponseError};
use lsp_types::notification::{Exit, Notification as _, PublishDiagnostics};
use lsp_types::request::{Initialize, Request as _, Shutdown};
use lsp_types::{Diagnostic, PublishDiagnosticsParams, Range, Url};
use serde_json::Value;

use self::answer::{Answer, failure};
use self::documents::Documents;
use self::routes::Route;
use self::view::View;
use crate::report::say;

/// How long diagnostics wait for a further message. An editor sends an edit and the request that it leads to at once, and
/// the request should not stand behind them. A longer wait would show in the time that diagnostics take.
const SETTLE: Duration = Duration::from_millis(3);

/// In a program of more bytes than this, the optimiser's warnings would delay the checker's errors and the next key by
/// more than about 10 ms. So they follow after a [`LULL`].
const LARGE_PROGRAM: usize = 32 << 10;
const LULL: Duration = Duration::from_millis(200);

/// Serves an editor by the Language Server Protocol, on standard input and output.
#[derive(Parser)]
#[command(name = "vm lsp", bin_name = "vm lsp")]
struct LspCli {
    /// Some editors pass this. It is the only way that there is
    #[arg(long, hide = true)]
    stdio: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Uninitialised,
    Serving,
    ShutDown,
}

enum Event {
    Message(Message),
    /// No message is waiting, and some diagnostics are due.
    Idle,
    Closed,
}

/// The editor's end of the connection, with what it has yet to be told.
struct Client {
    messages: Receiver<Message>,
    /// The documents whose published diagnostics may be out of date, the most urgent last.
    stale: Vec<Url>,
    /// The large documents whose published diagnostics lack those of the optimiser.
    unfinished: Vec<Url>,
}

/// Returns the exit status, which is 0 only after a `shutdown`, as the protocol says.
pub(crate) fn command(words: Vec<OsString>) -> u8 {
    LspCli::parse_from(words);
    match transport::listen() {
        Ok(messages) => {
            u8::from(serve(Client { messages, stale: Vec::new(), unfinished: Vec::new() }) != Phase::ShutDown)
        }
        Err(error) => {
            say(format_args!("error: cannot start the thread that reads the editor's messages: {error}"));
            1
        }
    }
}

fn serve(mut client: Client) -> Phase {
    let (mut documents, mut phase, mut put_back) = (Documents::default(), Phase::Uninitialised, None);
    loop {
        match put_back.take().unwrap_or_else(|| client.next()) {
            Event::Closed => return phase,
            Event::Message(Message::Notification(notification)) if notification.method == Exit::METHOD => return phase,
            Event::Message(Message::Notification(notification)) if phase == Phase::Serving => {
                client.handle_notification(&mut documents, notification);
            }
            Event::Message(Message::Notification(_) | Message::Response(_)) => {}
            Event::Message(Message::Request(request)) => match (phase, request.method.as_str()) {
                (Phase::Uninitialised, Initialize::METHOD) => {
                    documents = Documents::new(&request.params);
                    phase = Phase::Serving;
                    client.respond(request, |_| Ok(routes::capabilities()));
                }
                (Phase::Uninitialised, _) => {
                    client
                        .respond(request, |_| Err(failure(ErrorCode::ServerNotInitialized, "send `initialize` first")));
                }
                (Phase::ShutDown, _) | (_, Initialize::METHOD) => {
                    client.respond(request, |_| Err(failure(ErrorCode::InvalidRequest, "it is too late for this")));
                }
                (Phase::Serving, Shutdown::METHOD) => {
                    while let Some(uri) = client.due().cloned() {
                        client.publish(
                            &documents,
                            &uri,
                            documents.view(&uri, |view| view.diagnostics(Depth::Optimiser)),
                        );
                    }
                    phase = Phase::ShutDown;
                    client.respond(request, |_| Ok(Value::Null));
                }
                (Phase::Serving, _) => match routes::route(&request) {
                    Route::Plain(answer) => client.respond(request, |params| answer(&documents, params)),
                    Route::Analysed(uri, _) => put_back = client.serve_from_analysis(&documents, &uri, Some(request)),
                },
            },
            Event::Idle => {
                let uri = client.due().expect("a server is idle only while something is due").clone();
                put_back = client.serve_from_analysis(&documents, &uri, None);
            }
        }
    }
}

impl Client {
    /// Returns the document whose diagnostics are to be published next.
    fn due(&self) -> Option<&Url> {
        self.stale.last().or(self.unfinished.last())
    }

    fn next(&self) -> Event {
        loop {
            let message = match self.due().is_none() {
                true => self.messages.recv().map_err(|_| Event::Closed),
                false => self
                    .messages
                    .recv_timeout(if self.stale.is_empty() { LULL } else { SETTLE })
                    .map_err(|it| if it == RecvTimeoutError::Timeout { Event::Idle } else { Event::Closed }),
            };
            match message {
                // These may be ignored. A request that is cancelled has been answered, since requests are taken in order.
                Ok(Message::Notification(notification)) if notification.method.starts_with("$/") => {}
                Ok(message) => return Event::Message(message),
                Err(event) => return event,
            }
        }
    }

    fn respond(&self, request: Request, answer: impl FnOnce(Value) -> Answer) {
        transport::send(Response { id: request.id, response_result: answer(request.params) });
    }

    fn handle_notification(&mut self, documents: &mut Documents, notification: Notification) {
        let method = notification.method.clone();
        match documents.apply(notification) {
            Ok(changed) => {
                self.stale.retain(|uri| !changed.contains(uri));
                self.stale.extend(changed);
            }
            Err(error) => say(format_args!("warning: ignoring a `{method}` that is not valid: {error}")),
        }
    }

    /// Analyses a document, and serves from that until something else is needed. Returns the event that it could not serve.
    fn serve_from_analysis(&mut self, documents: &Documents, uri: &Url, mut first: Option<Request>) -> Option<Event> {
        let served = documents.view(uri, |view| {
            let mut event = first.take().map_or(Event::Idle, |request| Event::Message(request.into()));
            loop {
                match event {
                    Event::Idle if self.due() == Some(uri) => self.publish_from(view, uri),
                    Event::Message(Message::Request(request))
                        if !matches!(&*request.method, Initialize::METHOD | Shutdown::METHOD) =>
                    {
                        match routes::route(&request) {
                            Route::Plain(answer) => self.respond(request, |params| answer(documents, params)),
                            Route::Analysed(about, answer) if about == *uri => {
                                self.respond(request, |params| answer(view, params));
                            }
                            Route::Analysed(..) => return Event::Message(request.into()),
                        }
                    }
                    other => return other,
                }
                event = self.next();
            }
        });
        match (served, first) {
            (Ok(event), _) => return Some(event),
            (Err(error), Some(request)) => self.respond(request, |_| Err(error)),
            (Err(error), None) => self.publish(documents, uri, Err(error)),
        }
        None
    }

    fn publish_from(&mut self, view: &View<'_>, uri: &Url) {
        let is_slow = view.analysis.is_sound() && view.analysis.script_bytes() > LARGE_PROGRAM;
        let depth = if is_slow && self.stale.contains(uri) { Depth::Checker } else { Depth::Optimiser };
        self.publish(view.documents, uri, Ok(view.diagnostics(depth)));
        if depth == Depth::Checker {
            self.unfinished.push(uri.clone());
        }
    }

    /// A document that has been closed gets no diagnostics, which clears those that it had.
    fn publish(&mut self, documents: &Documents, uri: &Url, found: Result<Vec<Diagnostic>, ResponseError>) {
        self.stale.retain(|other| other != uri);
        self.unfinished.retain(|other| other != uri);
        let version = documents.version(uri);
        let found = found.unwrap_or_else(|error| vec![Diagnostic::new_simple(Range::default(), error.message)]);
        let diagnostics = if version.is_some() { found } else { Vec::new() };
        let params = PublishDiagnosticsParams { uri: uri.clone(), diagnostics, version };
        transport::send(Notification::new(PublishDiagnostics::METHOD.into(), params));
    }
}
