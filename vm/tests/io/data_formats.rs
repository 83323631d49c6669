//! CSV and TOML against Python's `csv` and `tomllib`, and flags on a real command line.

use std::process::Command;

use crate::process::{Folder, Run, finish};

/// Reads what Python has written, as a text and as a stream, and writes it again.
const COPY_CSV: &str = r#"
    import csv;
    import fs;
    import os;

    struct Row { id: int, text: string, amount: float, note: Option<string> }

    pausable fn main() {
        for name in os.args() {
            let rows: List<Row> = csv.decode(fs.read(name));
            let stream: csv.Rows<Row> = csv.open(fs.open(name).reader());
            for row in rows { assert_eq(stream.next(), Some(row)); }
            assert_eq(stream.next(), None);
            fs.write("${name}.out", csv.encode(rows, guard_formulas: false));
        }
    }"#;

const CHECK_CSV: &str = r#"
import csv, itertools, random, subprocess, sys

random.seed(1)
pieces = ["a", "é", "😀", " ", ",", ";", "\t", '"', "\n", "\r\n", "\r", "'", "=", "\ufeff"]
text = lambda: "".join(random.choices(pieces, k=random.randrange(8)))
rows = [[n - 5, text(), random.uniform(-1, 1) * 10.0 ** random.randrange(-20, 20), text()] for n in range(1000)]
names = []
for style in itertools.product(",;\t", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL], ["utf-8", "utf-8-sig"]):
    names.append(f"{len(names)}.csv")
    with open(names[-1], "w", newline="", encoding=style[2]) as file:
        csv.writer(file, delimiter=style[0], quoting=style[1]).writerows([["ID", "Text", "Amount", "Note"], *rows])
subprocess.run([sys.argv[1], "script.kl", *names], check=True)
for name in names:
    with open(name + ".out", newline="", encoding="utf-8") as file:
        read = [[int(r["id"]), r["text"], float(r["amount"]), r["note"]] for r in csv.DictReader(file, strict=True)]
    assert read == rows, name
print(len(names))
"#;

fn python(script: &str, check: &str) -> Run {
    let folder = Folder::with("script.kl", script);
    finish(Command::new("python3").args(["-c", check]).arg(crate::process::binary()).current_dir(folder.path()))
}

#[test]
fn csv_agrees_with_python_in_both_directions() {
    let run = python(COPY_CSV, CHECK_CSV);
    assert_eq!((run.stderr.as_str(), run.stdout.as_str()), ("", "12\n"));
}

const COPY_TOML: &str = r#"
    import io;
    import json;
    import toml;

    pausable fn main() {
        let documents: List<json.Value> = json.decode(io.read_all());
        for document in documents {
            assert_eq(toml.decode(toml.encode(document)), document);
        }
        print(json.encode(documents.map(toml.encode)));
    }"#;

const CHECK_TOML: &str = r##"
import json, random, subprocess, sys, tomllib

random.seed(1)
pieces = ["a", "é", " ", ".", "=", "#", "[", "'", '"', "\\", "\n", "\r\n", "\t", "\x00", "\x1b", "\x7f"]
text = lambda: "".join(random.choices(pieces, k=random.randrange(5)))
def value(depth):
    scalars = [text, lambda: random.randrange(-2**63, 2**63), lambda: random.random() * 1e20, lambda: True]
    nested = [lambda: table(depth - 1), lambda: [value(depth - 1) for _ in range(random.randrange(3))]] * 2
    return random.choice(scalars + (nested if depth else []))()
table = lambda depth: {text(): value(depth) for _ in range(random.randrange(4))}
documents = [table(4) for _ in range(300)]
run = subprocess.run([sys.argv[1], "script.kl"], input=json.dumps(documents).encode(), stdout=subprocess.PIPE, check=True)
assert [tomllib.loads(text) for text in json.loads(run.stdout)] == documents
print(len(documents))
"##;

#[test]
fn python_reads_the_toml_that_is_written() {
    let run = python(COPY_TOML, CHECK_TOML);
    assert_eq!((run.stderr.as_str(), run.stdout.as_str()), ("", "300\n"));
}

const TOOL: &str = "
import flags;

enum Mode {
    /// Copies what has changed.
    Quick,
    Full,
}

/// Copies a folder.
///
/// It never deletes.
pub struct Options {
    /// Where to
    /// copy from.
    from: string, to: string,
    // No part of the help.
    mode: Mode = Mode.Quick,
}

fn main() {
    let options: Options = flags.parse();
    print(options);
}";

const HELP: &str = "\
Copies a folder.

It never deletes.

Usage: tool.kl [OPTIONS] --from <FROM> --to <TO>

Options:
      --from <FROM>  Where to copy from.
      --to <TO>
      --mode <MODE>  [one of: quick, full] [default: quick]
                     - quick: Copies what has changed.
  -h, --help         Print this help";

#[test]
fn help_comes_from_the_comments_however_the_script_is_saved() {
    for source in [TOOL.to_owned(), TOOL.replace('\n', "\r\n").replace("    ", "\t")] {
        let run = Folder::with("tool.kl", source).vm(&["tool.kl", "--help"]);
        assert_eq!((run.status, run.stderr.as_str()), (0, ""));
        assert_eq!(Vec::from_iter(run.stdout.lines().map(str::trim_end)), Vec::from_iter(HELP.lines()));
    }
}

#[test]
fn a_mistake_in_the_flags_prints_the_usage_and_ends_with_status_2() {
    let run = Folder::with("tool.kl", TOOL).vm(&["tool.kl", "--from", "a"]);
    assert_eq!((run.status, run.stdout.as_str()), (2, ""));
    assert!(run.stderr.contains("  --to <TO>\n\nUsage: tool.kl "), "{}", run.stderr);
}
