//! Tests of how host modules are found, checked and called.

use super::{function, script};
use crate::MAX_SOURCE_BYTES;
use crate::bytecode::{Callee, Constant, Op, Passing, Program};

const SHOP: &str = "pub struct Item { name: string, price: int }
pub fn find(name: string) -> Option<Item>;
pub pausable fn fetch(url: string) -> string;
pub fn twice(n: int) -> int { 2 * n }
impl Item { fn restock(self, count: int); }";

/// Returns each call of a native in a function, with the value of its first argument if that is an `int` constant.
fn native_calls(program: &Program, name: &str) -> Vec<(&'static str, Option<i64>)> {
    let function = function(program, name);
    let constant = |reg| {
        function.instructions().find_map(|instruction| match instruction.op {
            Op::Const { to, value: Constant::Int(value) } if to == reg => Some(value),
            _ => None,
        })
    };
    let natives = function.calls().filter_map(|call| match call.callee {
        Callee::Native(native) => Some((native.name, call.arguments.first().and_then(|first| constant(first.reg)))),
        _ => None,
    });
    natives.collect()
}

fn error_in(module: &str) -> String {
    script("import shop;").module("shop", module).error()
}

#[test]
fn every_host_function_of_an_imported_module_is_listed() {
    let program = script("import shop;").module("unused", "pub fn f();").module("shop", SHOP).program();
    let mut listed = Vec::new();
    for it in &program.host_functions {
        let parameters =
            Vec::from_iter(it.parameters.iter().map(|(name, ty)| format!("{name}: {}", program.types[*ty].name)));
        let result = &program.types[it.result].name;
        listed.push((it.module.as_str(), format!("{}({}) -> {result}", it.name, parameters.join(", ")), it.pausable));
    }
    let expected = [
        ("shop", "find(name: string) -> Option<Item>".into(), false),
        ("shop", "fetch(url: string) -> string".into(), true),
        ("shop", "Item.restock(self: Item, count: int) -> ()".into(), false),
    ];
    assert_eq!(listed, expected);
}

#[test]
fn an_error_can_be_made_at_a_declaration() {
    let program = script("import shop;").module("shop", SHOP).program();
    let text = program.host_functions[1].error("no such function").help("register it").render(&program.sources, false);
    assert!(text.contains("<host>/shop.kl:3:17") && text.contains("help: register it"), "{text}");
}

#[test]
fn a_call_lends_the_index_and_the_arguments_to_a_native() {
    let text = r#"import shop;
        pub fn plain(item: shop.Item) { item.restock(shop.twice(2)); }
        pub pausable fn waits(url: string) -> string { shop.fetch(url) }"#;
    let program = script(text).module("shop", SHOP).program();
    assert_eq!(native_calls(&program, "plain"), [("host.call", Some(2))]);
    assert_eq!(native_calls(&program, "waits"), [("host.wait", Some(1))]);
    for (name, arguments, pausable) in [("plain", 3, false), ("waits", 2, true)] {
        let call = function(&program, name).calls().find(|call| matches!(call.callee, Callee::Native(_))).unwrap();
        assert_eq!(Vec::from_iter(call.arguments.iter().map(|it| it.passing)), vec![Passing::Lend; arguments]);
        assert_eq!(call.pausable, pausable);
    }
}

#[test]
fn a_host_function_can_be_a_value_or_a_task() {
    let text = r#"import shop; pub fn f() { let find = shop.find; find("a"); spawn shop.fetch("b"); }"#;
    let program = script(text).module("shop", SHOP).program();
    assert_eq!(native_calls(&program, "shop.find.adapter"), [("host.call", Some(0))]);
    assert_eq!(native_calls(&program, "shop.fetch.adapter"), [("host.wait", Some(1))]);
}

#[test]
fn a_host_module_shadows_a_standard_one_except_in_the_library() {
    let text = "import http; import net; import relay;
        pub fn direct() -> int { net.connect() }
        pub fn by_host() -> int { relay.connect() }
        pub fn by_library() -> int { http.get() }";
    let relay = "import net; pub fn connect() -> int { net.connect() }";
    let program = script(text).module("net", "pub fn connect() -> int;").module("relay", relay).program();
    assert_eq!(program.host_functions.len(), 1);
    assert_eq!(native_calls(&program, "direct"), [("host.call", Some(0))]);
    assert_eq!(native_calls(&program, "relay.connect"), [("host.call", Some(0))]);
    assert_eq!(native_calls(&program, "http.get"), [("net.connect", None)]);
}

#[test]
fn a_host_module_is_checked_like_a_script() {
    for (module, expected) in [
        ("fn unused() -> int { true }", "1:22: "),
        ("pub struct Handle;", "1:12: the struct `Handle` has no list of fields"),
        ("impl string { fn shout(self); }", "1:6: `string` is not declared in this file"),
        ("pub fn f<T>(value: T) where T: json;", "1:29: only the standard library can use `where`"),
        ("pub fn f(n: int) where T: json;", "1:24: only the standard library can use `where`"),
        ("fn f(_source: string); fn g() { f(); }", "1:33: `shop.f` takes 1 argument, not 0"),
        ("\u{feff}fn f();\r\n\rfn g() { absent; }", "3:10: unknown name `absent`"),
    ] {
        let error = error_in(module);
        assert!(error.starts_with(&format!("<host>/shop.kl:{expected}")), "{error}");
    }
}

#[test]
fn a_host_function_has_a_form_that_rust_can_have() {
    for (module, expected) in [
        ("pub fn f<T>(value: T);", "1:8: the host function `f` cannot be generic"),
        ("struct S<T> {} impl S<T> { fn f(self); }", "1:31: the host function `f` cannot be generic"),
        ("gen fn f() -> Generator<int>;", "1:8: the host function `f` cannot be a `gen fn`"),
        ("fn f(inout n: int);", "1:12: the host function `f` cannot have an `inout` parameter"),
        ("struct S {} impl S { fn f(inout self); }", "1:33: the host function `f` cannot have an `inout` parameter"),
        ("enum N<T> { End, More(N<(T, T)>) } fn f(n: N<int>);", "1:39: generic code here expands without end"),
    ] {
        let error = error_in(module);
        assert!(error.starts_with(&format!("<host>/shop.kl:{expected}")), "{error}");
    }
}

#[test]
fn a_host_module_imports_no_file_and_makes_no_cycle() {
    let with_file = script("import shop;").file("<host>/a.kl", "").module("shop", r#"import "a.kl" as a;"#);
    assert!(with_file.error().starts_with("<host>/shop.kl:1:8: a host module cannot import a file"));
    let cycle = script("import a;").module("a", "import b;").module("b", "import a;");
    assert!(cycle.error().starts_with("<host>/b.kl:1:8: importing the host module `a` makes a cycle"));
}

#[test]
fn a_host_module_has_the_size_limit_of_a_file() {
    assert_eq!(
        error_in(&" ".repeat(MAX_SOURCE_BYTES + 1)),
        "main.kl:1:8: <host>/shop.kl is larger than the limit of 16 MiB for a source file"
    );
}

#[test]
fn a_private_host_function_is_hidden_from_scripts() {
    let error = script("import shop; fn f() { shop.secret(); }").module("shop", "fn secret();").error();
    assert!(error.contains("`secret` is private to the module `shop`"), "{error}");
}

#[test]
fn only_a_script_gets_warnings() {
    let lost_change = "pub fn f() { var n = 1; n = 2; }";
    let warnings = |root: &str| script(root).module("shop", lost_change).compile().ok().unwrap().warnings.len();
    assert_eq!(warnings(lost_change), 1);
    assert_eq!(warnings("import shop; pub fn g() { shop.f(); }"), 0);
}

#[test]
fn advice_knows_of_host_modules() {
    let error = |text| script(text).module("shop", SHOP).error();
    assert!(error("import shpo;").contains("there is no module `shpo` | did you mean `shop`?"));
    assert!(error("import warehouse;").contains("the available modules are shop, http, net, os |"));
    assert!(error("fn f() { shop.twice(1); }").ends_with("add `import shop;` at the top of the file"));
    assert!(error("fn f(item: shop.Item) {}").ends_with("add `import shop;` at the top of the file"));
}
