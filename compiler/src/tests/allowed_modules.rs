//! Tests of a host's choice of the standard modules that a script may import.

use super::{function, script};

#[test]
fn a_refused_import_lists_the_available_modules() {
    assert_eq!(
        script("import os;").module("shop", "").refuse(&["os"]).error(),
        "main.kl:1:8: the host does not allow the module `os` | the available modules are shop, http, net"
    );
    assert!(script("import os;").refuse(&["http", "net", "os"]).error().ends_with("| no modules are available"));
}

#[test]
fn the_library_and_host_modules_may_import_a_refused_module() {
    let host = script("import http; import shop; pub fn f() { shop.quit(http.get()); }")
        .module("shop", "import os; pub fn quit(status: int) { os.exit(status); }");
    let program = host.refuse(&["net", "os"]).program();
    assert_eq!(function(&program, "f").calls().count(), 2);
}

#[test]
fn a_host_module_can_stand_in_for_a_refused_one() {
    let program = script("import os;").module("os", "pub fn exit(status: int);").refuse(&["os"]).program();
    assert_eq!(program.host_functions[0].name, "exit");
}

#[test]
fn a_script_has_no_other_way_to_a_refused_module() {
    for (text, expected) in [
        ("import net as other;", "main.kl:1:8: the host does not allow"),
        ("import http; import net;", "main.kl:1:21: the host does not allow"),
        (r#"import "other.kl" as other;"#, "other.kl:1:8: the host does not allow"),
        (r#"import "<library>/net.kl" as net;"#, "cannot read <library>/net.kl"),
        ("import http; fn f() { net.connect(); }", "unknown name `net`"),
        ("import http; fn f() { http.net.connect(); }", "the module `http` has no `net`"),
        ("import shop; fn f() { shop.net.connect(); }", "the module `shop` has no `net`"),
        ("fn connect() -> int;", "the function `connect` has no body"),
    ] {
        let error = script(text).file("other.kl", "import net;").module("shop", "import net;").refuse(&["net"]).error();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn advice_never_names_a_refused_module() {
    for (text, advice) in [
        ("import ent;", "`net`"),
        ("import warehouse;", "net"),
        ("fn f() { net.connect(); }", "import net"),
        ("import http; fn f() { Four; }", "net.Family"),
        ("fn f() { exit(1); }", "os.exit"),
        ("fn main(words: List<string>) {}", "os.args"),
    ] {
        assert!(script(text).error().contains(advice), "{text}");
        assert!(!script(text).refuse(&["net", "os"]).error().contains(advice), "{text}");
    }
}
