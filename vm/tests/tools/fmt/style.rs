//! The style itself. Each snapshot holds a sample of `samples/` as it is formatted.

use super::properties::{check, format};

#[test]
fn samples() {
    let samples = [
        ("blocks", include_str!("samples/blocks.kl")),
        ("comments", include_str!("samples/comments.kl")),
        ("lists_and_chains", include_str!("samples/lists_and_chains.kl")),
        ("spacing", include_str!("samples/spacing.kl")),
    ];
    for (name, text) in samples {
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path("samples");
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        settings.bind(|| insta::assert_snapshot!(name, check(name, text)));
    }
}

#[test]
fn a_file_ends_in_one_line_feed_unless_it_is_empty() {
    let cases = [
        ("", ""),
        ("\u{feff} \n\n", ""),
        ("\n\n// a  ", "// a\n"),
        ("#!/usr/bin/env vm", "#!/usr/bin/env vm\n"),
        ("\u{feff}#!vm\r\rfn f() {}\r\r\r", "#!vm\n\nfn f() {}\n"),
        ("/* a */ fn f() {} /* b */", "/* a */ fn f() {} /* b */\n"),
    ];
    for (text, expected) in cases {
        assert_eq!(format(text).unwrap(), expected);
    }
}

#[test]
fn a_line_holds_120_columns() {
    for letter in ["e", "é"] {
        let line = |letters| format!("const A = f(a, \"{}\");\n", letter.repeat(letters));
        assert_eq!(line(101).trim_end().chars().count(), 120);
        assert_eq!(format(&line(101)).unwrap(), line(101));
        assert_eq!(format(&line(102)).unwrap().lines().count(), 4);
    }
}
