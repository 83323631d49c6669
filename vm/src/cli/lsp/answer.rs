//! The result of a request.

use lsp_server::{ErrorCode, ResponseError};
use serde_json::Value;

pub(super) type Answer<T = Value> = Result<T, ResponseError>;

pub(super) fn failure(code: ErrorCode, message: impl Into<String>) -> ResponseError {
    ResponseError { code: code as i32, message: message.into(), data: None }
}

/// The request was understood, and the editor should show why it cannot be done.
pub(super) fn refusal(message: impl Into<String>) -> ResponseError {
    failure(ErrorCode::RequestFailed, message)
}
