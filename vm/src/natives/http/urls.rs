//! The natives that work on URLs.

use kl_runtime::failure::Fallible;
use kl_runtime::io::http;

use crate::abi::{Utf8, natives};
use crate::natives::text::check_expansion;

natives!(
    #[native("http.resolve")]
    fn resolve(base: &str, link: &str) -> Fallible<Utf8> {
        Utf8::new(http::resolve(base, link)?)
    }

    #[native("http.encode")]
    fn encode(text: &str) -> Fallible<Utf8> {
        check_expansion(text.len(), || http::encoded_len(text))?;
        Utf8::new(&*http::encode(text))
    }

    #[native("http.escape_url")]
    fn escape_url(url: &str) -> Fallible<Utf8> {
        check_expansion(url.len(), || http::escape_url(url).map(str::len).sum())?;
        Utf8::new(String::from_iter(http::escape_url(url)))
    }

    #[native("http.decode")]
    fn decode(text: &str) -> Fallible<Utf8> {
        Utf8::new(&*http::decode(text))
    }
);
