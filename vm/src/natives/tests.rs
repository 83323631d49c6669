//! Compiles a call of every native, and compares its Rust signature with the types of that call.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use kl_compiler::bytecode::{Call, Callee, Function, Program};
use kl_compiler::durable::Durability;
use kl_compiler::{HostModule, LibraryFile, Loader, Request, Roots, Session, compile};

use super::{TABLES, binding, gate_of};
use crate::library::{Files, MODULES, PRELUDE, new_stack, request};

/// Each form of the language that is lowered to a native with no declaration.
const FORMS: &str = r#"
    gen fn numbers() -> Generator<int> { yield 1; }
    fn spin() { loop {} }
fn grow(inout list: List<int>, inout map: Map<int, int>) { list.push(1); list[0] = 1; map[1] = 1; grow(inout list, inout map); }
    struct Page { text: string }
    const COMPUTED = "text".len();
    fn extend(text: string) -> string { text + text }
    fn moves(inout page: Page) { page.text = extend(page.text); }
    fn typed(text: string) {
        var page = Page(text);
        try { moves(inout page); throw page; } catch thrown: Page { print((page, COMPUTED)); throw thrown; }
    }
    pausable fn forms(inbox: Mailbox<(int, string)>, text: string, x: float) {
        defer { sleep(1); throw Error(kind: text, message: "${x % 2.0}${text}"); }
        var (data, all) = (text.to_bytes(), [text]);
        data[0] = data[1];
        for character in text.chars() { all[0] += character; }
        for (key, value) in [text: x] { print([key] == all || [key] != all || [key] < all || [value] <= [x]); }
        for number in numbers() { try { inbox.put((number, text)); } catch error { throw error.message; } }
        if let [_, ..rest] = all { print("${rest:>9} ${rest.len():x} ${x:.2}"); }
        let task = spawn inbox.get();
        select {
            let got = inbox.get() => print(got),
            let _ = inbox.next() => {}
            inbox.put((1, text)) => {}
            let _ = task.join() => {}
            sleep(1) => {}
        }
        select { let _ = inbox.get() => {} else => {} }
        outside.later(outside.now(text, x));
    }"#;

/// A loader whose only file is a script that imports every module and holds [`FORMS`].
struct Everything([HostModule; 1]);

impl Loader for Everything {
    fn read(&self, _: &Path) -> io::Result<Vec<u8>> {
        let names = LibraryFile::module_names(MODULES).chain(["outside"]);
        Ok((names.map(|name| format!("import {name};")).collect::<String>() + FORMS).into())
    }

    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.into())
    }

    fn prelude(&self) -> &[LibraryFile] {
        PRELUDE
    }

    fn modules(&self) -> &[LibraryFile] {
        MODULES
    }

    fn host_modules(&self) -> &[HostModule] {
        &self.0
    }
}

fn programs() -> [Program; 6] {
    let text = "pub fn now(text: string, x: float) -> int; pub pausable fn later(n: int);".into();
    let loader = Everything([HostModule { name: "outside".into(), text }]);
    let request = |roots| request(Path::new("forms.kl"), &loader, roots, new_stack);
    let forms = Request { simulate: true, ..request(Roots::All { also: None }) };
    let durable = |roots| Request { durable: Some(Durability { gate: gate_of, is_resumed: false }), ..request(roots) };
    let [natives, forms, durable_natives, durable_forms] =
        [request(Roots::Natives), forms, durable(Roots::Natives), durable(Roots::All { also: None })]
            .map(|request| compile(&request).ok().unwrap().program);
    let mut session = Session::new(&Files);
    let [first_entry, second_entry] = ["let a = 1; var b = [a];", "let a = a + b[0]; a"].map(|text| {
        let program = session.compile(&request(Roots::Main), 1, text).ok().unwrap();
        session.accept();
        program
    });
    [natives, forms, durable_natives, durable_forms, first_entry, second_entry]
}

/// Returns each call of a native, with that native's name.
fn calls(program: &Program) -> impl Iterator<Item = (&'static str, &Call, &Function)> {
    program.functions.iter().flat_map(|function| {
        function.calls().filter_map(move |call| match call.callee {
            Callee::Native(native) => Some((native.name, call, function)),
            Callee::Preempt => Some(("preempt", call, function)),
            _ => None,
        })
    })
}

#[test]
fn every_native_agrees_with_its_declaration() {
    let mut unchecked: BTreeSet<&str> = TABLES.iter().copied().flatten().map(|binding| binding.name).collect();
    let mut faults = BTreeSet::new();
    for program in &programs() {
        for (name, call, function) in calls(program) {
            unchecked.remove(name);
            if let Err(fault) = binding(name).unwrap().signature.check(call, function, &program.types) {
                faults.insert(format!("`{name}`: {fault}"));
            }
        }
    }
    assert_eq!((faults, unchecked), Default::default());
}

#[test]
fn each_kind_of_difference_is_found() {
    let [program, ..] = programs();
    let differences = [
        ("string.len", "int.pow", "argument 1 is `string`"),
        ("string.len", "string.trim", "the result is `int`"),
        ("string.trim", "string.to_bytes", "the result is `string`"),
        ("bytes.to_hex", "string.trim", "argument 1 is `bytes`"),
        ("string.parse_int", "string.parse_float", "the result is `Option<int>`"),
        ("Mailbox.is_closed", "Task.is_done", "argument 1 is `Mailbox<"),
        ("fs.size", "fs.exists", "the result is `int`"),
        ("math.sin", "math.atan2", "more parameters"),
        ("math.atan2", "math.sin", "fewer parameters"),
        ("List.clear", "print", "`inout` on one side"),
        ("sleep", "os.exit", "must be pausable"),
    ];
    for (declared, bound, fault) in differences {
        let (_, call, function) = calls(&program).find(|&(name, ..)| name == declared).unwrap();
        let found = binding(bound).unwrap().signature.check(call, function, &program.types).unwrap_err();
        assert!(found.contains(fault), "{declared} as {bound}: {found}");
    }
}
