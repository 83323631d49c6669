//! Texts at the limits of the language, and past them.

use super::properties::{check, format};
use crate::process::Folder;

/// Those that make the tree deeper with each link come near its limit.
#[test]
fn long_chains() {
    let chain = |start: &str, link: &str, count, end: &str| format!("fn f() {{ {start}{}{end} }}", link.repeat(count));
    let chains = [
        chain("a", " + a", 23_990, ""),
        chain("a", " ?? a", 23_990, ""),
        chain("a", ".b(c)", 11_990, ""),
        chain("a", ".0", 23_990, ""),
        chain("a", "(b)[c]", 11_990, ""),
        chain("", "-!", 11_990, "a"),
        chain("", "return ", 23_990, "a"),
        chain("", "if a { b } else ", 23_990, "{ c }"),
        chain("", "match ", 23_990, &format!("a{}", " {}".repeat(23_990))),
        chain("match a { 0", " | 1", 5_000, " => b }"),
        chain("try {}", " catch e { a }", 5_000, ""),
    ];
    for (index, text) in chains.iter().enumerate() {
        let formatted = check(&format!("chain {index}"), text);
        assert!(formatted.len() < 4 * text.len(), "chain {index} grows to {} bytes", formatted.len());
    }
}

/// A layout that tried both forms of each call would never end here.
#[test]
fn deep_nesting() {
    let nest = |open: &str, close: &str, depth| format!("{}a{}", open.repeat(depth), close.repeat(depth));
    let expressions = [
        nest("(", ")", 256),
        nest("f(", ")", 256),
        nest("[a, ", "]", 256),
        nest("\"${", "}\"", 256),
        nest("f(a, fn() { ", " })", 128),
        nest("a.b(c).d(fn(e) { g + ", " }).h()", 128),
        nest("match a { b => ", " }", 256),
        nest("f( // a\n", "/* b */)", 256),
        format!("let {}: {} = b;", nest("Some(", ")", 256), nest("List<", ">", 256)),
    ];
    for (index, expression) in expressions.iter().enumerate() {
        check(&format!("nest {index}"), &format!("fn f() {{ {expression} }}"));
    }
    let error = format(&format!("fn f() {{ {} }}", nest("(", ")", 100_000))).unwrap_err();
    assert_eq!(error, "brackets and blocks nest deeper than the limit of 256");
}

#[test]
fn a_file_is_never_made_too_large_to_run() {
    let deep = format!("fn f() {{ {}{}{} }}", "{".repeat(250), "a;".repeat(20_000), "}".repeat(250));
    let huge = format!("// {}", "é".repeat(9 << 20));
    for (text, subject) in [(deep, "formatted, a.kl would be"), (huge, "a.kl is")] {
        let folder = Folder::with("a.kl", &text);
        let run = folder.vm(&["fmt"]);
        let message = format!("error: {subject} larger than the limit of 16 MiB for a source file");
        assert_eq!((run.status, run.stderr.trim_end()), (2, &*message));
        assert!(std::fs::read_to_string(folder.path().join("a.kl")).unwrap() == text);
    }
}
