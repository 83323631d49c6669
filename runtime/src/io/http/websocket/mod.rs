//! WebSocket (RFC 6455), for the client and the server. hyper carries the opening handshake, and tungstenite makes and
//! checks the frames.

mod codec;
mod connection;
pub(super) mod handshake;
mod protocol;

pub use codec::Message;
pub use connection::{WebSocket, WebSocketConnection};
pub use handshake::{BadHandshake, accept_key};
