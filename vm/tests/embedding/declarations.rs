//! How a host sees default parameters, named variant fields and thrown values.

use kl_vm::{Compiler, Error};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{runs, thrown};

#[test]
fn a_call_may_leave_out_parameters_that_have_defaults() {
    let source =
        r#"pub fn pad(text: string, width: int = 3, fill: string = ".") -> string { text + fill.repeat(width) }"#;
    for run in runs(Compiler::new(), source) {
        assert_eq!(run.call::<String>("pad", ("a",)).unwrap(), "a...");
        assert_eq!(run.call::<String>("pad", ("a", 1)).unwrap(), "a.");
        assert_eq!(run.call::<String>("pad", ("a", 2, "-")).unwrap(), "a--");
        let refusals = [
            (run.call::<String>("pad", ()), "Rust passes 0 arguments, where the script takes 1 to 3"),
            (run.call::<String>("pad", ("a", 2, "-", 4)), "Rust passes 4 arguments, where the script takes 1 to 3"),
            (run.call::<String>("pad", "a"), "(x,)"),
            (run.call::<String>("pad", ("a", "b")), "argument 2"),
        ];
        for (result, part) in refusals {
            assert!(matches!(&result, Err(Error::Mismatch(text)) if text.contains(part)), "{part}: {result:?}");
        }
    }
}

const EVENTS: &str = r#"
    pub enum Event as "type" { Click(x: int as "left", y: int, label: string = "none") as "click", Key(code: int) }
    pub fn show(event: Event) -> string { str(event) }
    pub fn click() -> Event { Event.Click(x: 1, y: 2) }
    pub fn key() -> Event { Event.Key(code: 3) }"#;

#[test]
fn named_variant_fields_match_by_name() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Event {
        Click { y: i64, x: i64 },
        Key(i64),
    }
    for run in runs(Compiler::new(), EVENTS) {
        let shown: String = run.call("show", (Event::Click { y: 2, x: 1 },)).unwrap();
        assert_eq!(shown, r#"Event.Click(x: 1, y: 2, label: "none")"#);
        assert_eq!(run.call::<String>("show", (Event::Key(3),)).unwrap(), "Event.Key(code: 3)");
        assert_eq!(run.call::<Event>("click", ()).unwrap(), Event::Click { x: 1, y: 2 });
        assert_eq!(run.call::<Event>("key", ()).unwrap(), Event::Key(3));
        assert_eq!(run.call::<serde_json::Value>("key", ()).unwrap(), json!({"Key": {"code": 3}}));
    }
}

#[test]
fn a_variant_field_of_another_name_or_type_is_refused_with_its_path() {
    #[derive(Debug, Serialize, Deserialize)]
    enum Renamed {
        Click { left: i64, y: i64 },
        Key { code: i64 },
    }
    #[derive(Debug, Serialize, Deserialize)]
    enum Retyped {
        Click { x: i64 },
        Key { code: String },
    }
    for run in runs(Compiler::new(), EVENTS) {
        let refusals = [
            (run.call::<Renamed>("key", ()).unwrap_err(), "at `.Click`: Rust has the field `left`"),
            (
                run.call::<String>("show", (Renamed::Click { left: 1, y: 2 },)).unwrap_err(),
                "`.Click`: Rust has the field",
            ),
            (run.call::<Retyped>("click", ()).unwrap_err(), "at `.Key.code`: Rust has a string"),
            (
                run.call::<String>("show", (Retyped::Click { x: 1 },)).unwrap_err(),
                "`.Click`: the script's `Event` has the field `y`",
            ),
        ];
        for (error, part) in refusals {
            assert!(matches!(&error, Error::Mismatch(text) if text.contains(part)), "{part}: {error}");
        }
    }
}

#[test]
fn a_thrown_value_reaches_the_host_as_a_kind_and_a_message() {
    let source = "enum Fetch { Limited(wait_ms: int) } pub fn fetch() { throw Fetch.Limited(wait_ms: 5); }";
    for run in runs(Compiler::new(), source) {
        let error = thrown(run.call::<()>("fetch", ()));
        assert_eq!((error.kind(), error.message()), ("Fetch", "Fetch.Limited(wait_ms: 5)"));
    }
}

#[test]
fn an_error_crosses_as_its_three_texts() {
    let source = r#"
        pub fn caught() -> Error { try { throw "oops" } catch error { error } }
        pub fn raise(error: Error) { throw error; }"#;
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Texts {
        kind: String,
        message: String,
        code: String,
    }
    for run in runs(Compiler::new(), source) {
        let texts: Texts = run.call("caught", ()).unwrap();
        assert_eq!(texts, Texts { kind: "error".into(), message: "oops".into(), code: String::new() });
        assert_eq!(thrown(run.call::<()>("raise", (texts,))).message(), "oops");
    }
}
