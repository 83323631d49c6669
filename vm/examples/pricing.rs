//! A shop whose pricing rules are a kl script that its customers may edit. The host here has no async runtime.
//!
//! Run it with `cargo run --example pricing`.

use std::error::Error;
use std::io::{self, Write};
use std::path::Path;
use std::thread;
use std::time::Duration;

use kl_vm::{Capture, Compiler, Module, Program, RunOptions, ScriptError};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Line {
    item: String,
    count: u32,
}

#[derive(Debug, Serialize, Deserialize)]
enum Quote {
    Full(i64),
    /// The price, and the reason for the discount.
    Reduced(i64, String),
}

const CATALOGUE: &str = "
    pub struct Line { item: string, count: int }
    pub fn price(item: string) -> int;";

const RULES: &str = r#"
    import catalogue;
    import "./limits.kl" as limits;

    pub enum Quote { Full(int), Reduced(int, string) }

    pub fn quote(cart: List<catalogue.Line>) -> Quote {
        var total = 0;
        for line in cart {
            total += line.count * catalogue.price(line.item);
        }
        print("${cart.len()} lines come to ${total}");
        if total >= limits.BULK { Quote.Reduced(total * 9 / 10, "bulk") } else { Quote.Full(total) }
    }

    pub fn never_ends() { loop {} }"#;

fn price(item: String) -> Result<i64, ScriptError> {
    match item.as_str() {
        "tea" => Ok(300),
        "cake" => Ok(450),
        "mystery" => panic!("the catalogue is broken"),
        _ => Err(ScriptError::new("catalogue", format!("there is no {item}"))),
    }
}

/// The scripts come from here and not from the file system. A real shop would look in its database.
fn load(path: &Path) -> io::Result<String> {
    match path.to_str() {
        Some("rules.kl") => Ok(RULES.into()),
        Some("limits.kl") => Ok("pub const BULK = 2000;".into()),
        _ => Err(io::ErrorKind::NotFound.into()),
    }
}

fn cart(item: &str, count: u32) -> Vec<Line> {
    vec![Line { item: item.into(), count }, Line { item: "cake".into(), count: 1 }]
}

fn demonstrate(out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let catalogue = Module::new("catalogue", CATALOGUE).function("price", price);
    let compiler = Compiler::new().module(catalogue).standard_modules(&["json", "math"]).loader(load);
    show_mistakes(&compiler, out)?;
    let program = compiler.compile_file("rules.kl")?;
    make_quotes(&program, out)?;
    stop_a_runaway(&program, out)
}

fn show_mistakes(compiler: &Compiler, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let wrong_price = Module::new("catalogue", CATALOGUE).function("price", |_: String| Ok(3.5));
    let mistakes = [
        compiler.compile("snoop.kl", "import fs;"),
        compiler.compile("typo.kl", "import catalogue;\npub fn tea() -> int { catalogue.price(7) }"),
        compiler.clone().module(wrong_price).compile_file("rules.kl"),
    ];
    for error in mistakes.into_iter().filter_map(Result::err) {
        for diagnostic in error.diagnostics() {
            let place = diagnostic.location().ok_or("each of these mistakes has a place")?;
            writeln!(out, "{}:{}: {}", place.path, place.line, diagnostic.message())?;
        }
    }
    Ok(())
}

fn make_quotes(program: &Program, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let log = Capture::new();
    let run = program.start_with(RunOptions::new().stdout(log.clone()))?;
    for count in [1, 10] {
        let quote: Quote = run.call("quote", (cart("tea", count),))?;
        writeln!(out, "{quote:?}, and the script said {:?}", log.take())?;
    }
    // A panic can be caught only in a build that unwinds, which this repository's release profile does not.
    let bad_items = if cfg!(panic = "unwind") { &["gin", "mystery"][..] } else { &["gin"] };
    for item in bad_items {
        if let Err(error) = run.call::<Quote>("quote", (cart(item, 1),)) {
            writeln!(out, "{error}")?;
        }
    }
    Ok(())
}

fn stop_a_runaway(program: &Program, out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let runaway = program.start()?;
    let bystander = program.start_with(RunOptions::new().stdout(io::sink()))?;
    let stopped = thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(50));
            runaway.stop();
        });
        runaway.call::<()>("never_ends", ())
    });
    writeln!(out, "{stopped:?}")?;
    writeln!(out, "another run goes on: {:?}", bystander.call::<Quote>("quote", (cart("tea", 2),))?)?;
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    demonstrate(&mut io::stdout())
}

#[test]
fn prints_what_it_shows() {
    let mut out = Vec::new();
    demonstrate(&mut out).unwrap();
    let expected = r#"snoop.kl:1: the host does not allow the module `fs`
typo.kl:2: expected `string`, found `int`
<host>/catalogue.kl:3: the result of `price` does not fit its Rust type: Rust has a float, where the script has `int`
Full(750), and the script said "2 lines come to 750\n"
Reduced(3105, "bulk"), and the script said "2 lines come to 3450\n"
uncaught `catalogue`: there is no gin
uncaught `panic`: the host's `catalogue.price` panicked: the catalogue is broken
Err(Ended(Stopped))
another run goes on: Full(1050)
"#;
    assert_eq!(String::from_utf8(out).unwrap(), expected);
}
