//! The address of a link: its URLs, the options that follow from them, and the errors of connecting to them.

use std::error::Error;
use std::fmt::{self, Display};
use std::io;

use async_nats::{ConnectError, ConnectErrorKind, ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;
use tokio::io::AsyncReadExt;

use crate::failure::{Failure, Fallible};
use crate::io::cluster::names::Quoted;
use crate::io::{errors, http, names};

/// A creds file has a few kilobytes, so no more than this is read of whatever its path leads to.
const MAX_CREDENTIALS_BYTES: u64 = 1 << 20;

/// It displays without the password or the token.
#[derive(Clone)]
pub(in crate::io::cluster) struct Address {
    pub(super) servers: Vec<ServerAddr>,
    /// A user and a password, or a token alone. The client does not read these from a URL itself.
    login: Option<(String, Option<String>)>,
}

impl Address {
    /// Reads URLs that are separated by commas.
    pub(in crate::io::cluster) fn parse(text: &str) -> Fallible<Address> {
        Address::read(text).map_err(|cause| {
            // Where the text is no URL, nothing tells which part of it is the secret.
            let shown = if text.contains('@') { "the address".into() } else { Quoted(text).to_string() };
            let example = "an address is \"local\", or URLs such as nats://host:4222 with commas between them";
            Failure::new("value", format!("cannot connect to {shown}: {cause}; {example}"))
        })
    }

    fn read(text: &str) -> Result<Address, String> {
        let mut address = Address { servers: Vec::new(), login: None };
        for part in text.split(',').map(str::trim) {
            let whole = if part.contains("://") { part.to_owned() } else { format!("nats://{part}") };
            let mut url = url::Url::parse(&whole).map_err(|error| error.to_string())?;
            if !matches!(url.scheme(), "nats" | "tls") {
                return Err("its scheme is not nats or tls".into());
            } else if !url.has_host() || !matches!(url.path(), "" | "/") || url.query().or(url.fragment()).is_some() {
                return Err("it must have a host, and nothing after its port".into());
            }
            if !url.username().is_empty() || url.password().is_some() {
                let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
                let login = (decode(url.username()), url.password().map(decode));
                if *address.login.get_or_insert(login.clone()) != login {
                    return Err("its URLs name different users".into());
                }
                // Neither setter can fail for a URL that has a host.
                _ = url.set_username("");
                _ = url.set_password(None);
            }
            address.servers.push(ServerAddr::from_url(url).map_err(|error| error.to_string())?);
        }
        Ok(address)
    }

    /// Returns the options by which the client proves who it is. `credentials` is the path of a creds file, or empty.
    pub(super) async fn options(&self, credentials: &str) -> io::Result<ConnectOptions> {
        let options = match self.login.clone() {
            Some((user, Some(password))) => ConnectOptions::with_user_and_password(user, password),
            Some((token, None)) => ConnectOptions::with_token(token),
            None => ConnectOptions::new(),
        };
        if credentials.is_empty() {
            return Ok(options);
        }
        let reading = async {
            let (file, mut text) = (tokio::fs::File::open(names::to_system(credentials)).await?, String::new());
            file.take(MAX_CREDENTIALS_BYTES).read_to_string(&mut text).await?;
            // The client's parser needs a line break after the last line.
            options.credentials(&(text + "\n")).map_err(errors::invalid_value)
        };
        reading.await.map_err(|error| errors::nested("read", credentials, &error))
    }
}

impl Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&Vec::from_iter(self.servers.iter().map(ServerAddr::as_url_str)).join(","))
    }
}

/// Gives an error of the client the code that a socket's or a request's would have.
pub(super) fn connect_error(error: ConnectError) -> io::Error {
    let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    if let Some(tls) = source.and_then(|source| source.get_ref()?.downcast_ref::<rustls::Error>()) {
        return http::explain_tls_error(tls.clone());
    }
    // The client ends some messages with advice on its own options, which a script does not have.
    let words = error.source().map_or(error.to_string(), ToString::to_string);
    let words = words.split("; tls_").next().unwrap_or_default();
    match error.kind() {
        ConnectErrorKind::AuthorizationViolation | ConnectErrorKind::Authentication => errors::with_code(
            "denied",
            "authorization violation: the server refuses this password, token or creds file",
        ),
        ConnectErrorKind::Dns => errors::with_code("dns", words),
        ConnectErrorKind::Tls => errors::with_code("tls", words),
        ConnectErrorKind::TimedOut => errors::with_code("timed_out", "no NATS server has answered in time"),
        _ => source.and_then(errors::copy).unwrap_or_else(|| errors::with_code("protocol", words.escape_debug())),
    }
}
