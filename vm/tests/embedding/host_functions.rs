//! Calls from a script into its host.

use std::future::{Pending, pending};
use std::sync::{Arc, Mutex, Weak, mpsc};

use kl_vm::{Compiler, Module, Run, ScriptError};
use serde::{Deserialize, Serialize};

use crate::{PATIENCE, programs, runs, thrown};

#[derive(Serialize, Deserialize)]
struct Item {
    name: String,
    price: i64,
}

fn shop() -> Module {
    let source = "
        pub struct Item { name: string, price: int }
        pub fn find(name: string) -> Option<Item>;
        pub pausable fn order(item: Item, count: int) -> int;
        impl Item { fn label(self) -> string; }
        pub fn cheap(item: Item) -> bool { item.price < 5 }";
    Module::new("shop", source)
        .function("find", |name: String| Ok((name == "tea").then_some(Item { name, price: 3 })))
        .function("Item.label", |item: Item| Ok(format!("{} at {}", item.name, item.price)))
        .async_function("order", async |item: Item, count: u8| match count {
            0 => Err(ScriptError::new("shop", "nothing was ordered").with_code("empty")),
            _ => Ok(item.price * i64::from(count)),
        })
}

#[test]
fn plain_and_async_functions_are_called_like_any_others() {
    let source = r#"
        import shop;
        pub pausable fn buy(count: int) -> string {
            let find = shop.find;
            let tea = find("tea") ?? shop.Item(name: "none", price: 0);
            let total = try { (spawn shop.order(tea, count)).join() } catch error { return "${error}"; };
            "${tea.label()}: ${total}, ${shop.cheap(tea)}, ${shop.find("gin")}"
        }"#;
    for run in runs(Compiler::new().module(shop()), source) {
        let buy = |count| run.call::<String>("buy", (count,)).unwrap();
        assert_eq!(buy(4), "tea at 3: 12, true, None");
        assert_eq!(buy(0), r#"Error(kind: "shop", message: "nothing was ordered", code: "empty")"#);
        assert!(
            buy(256).starts_with(r#"Error(kind: "value", message: "argument 2 of the host's `shop.order`: "#),
            "{}",
            buy(256)
        );
    }
}

#[test]
fn a_script_that_misuses_a_module_does_not_compile() {
    let compiler = Compiler::new().module(shop());
    for (body, part) in
        [("shop.find(1);", "`string`"), ("shop.order(shop.Item(name: \"\", price: 1), 1);", "not pausable")]
    {
        let error = compiler.compile("a.kl", &format!("import shop; pub fn f() {{ {body} }}")).unwrap_err();
        assert!(error.diagnostics()[0].message().contains(part), "{error}");
    }
}

#[test]
fn a_declaration_that_differs_from_its_rust_function_does_not_compile() {
    let plain = |source| Module::new("m", source).function("f", |item: Item| Ok(vec![item.price]));
    let item = |rest: &str| format!("pub struct Item {{ name: string, price: int }}\n{rest}");
    let cases = [
        (plain(item("pub fn f(item: Item) -> List<string>;")), "the result of `f` does not fit"),
        (plain(item("pub fn f(item: int) -> List<int>;")), "the parameter `item` of `f` does not fit"),
        (plain("pub struct Item { name: string, price: float }\npub fn f(item: Item) -> List<int>;".into()), ".price"),
        (plain(item("pub fn f(a: Item, b: Item) -> List<int>;")), "`f` has 2 parameters, but its Rust function has 1"),
        (plain(item("pub pausable fn f(item: Item) -> List<int>;")), "its Rust function is not async"),
        (plain(item("pub fn g(item: Item) -> List<int>;")), "the host declares `g`, but gives no Rust function"),
        (Module::new("m", "\npub fn f();").async_function("f", async || Ok(())), "its Rust function is async"),
    ];
    for (module, part) in cases {
        // The script does not even call the function.
        let error = Compiler::new().module(module).compile("a.kl", "import m;").unwrap_err();
        let first = &error.diagnostics()[0];
        assert!(first.message().contains(part), "{part}: {error}");
        assert_eq!(first.location().map(|place| (place.path, place.line)), Some(("<host>/m.kl".into(), 2)));
    }
    let extra = plain(item("pub fn f(item: Item) -> List<int>;")).function("g", || Ok(()));
    let error = Compiler::new().module(extra).compile("a.kl", "import m;").unwrap_err();
    assert_eq!(error.diagnostics()[0].message(), "the host defines `m.g`, which that module does not declare");
}

struct PanicsOnDrop;

impl Drop for PanicsOnDrop {
    fn drop(&mut self) {
        panic!("in a drop");
    }
}

#[derive(Debug, Deserialize)]
#[serde(from = "i64")]
struct PanicsOnArrival;

impl From<i64> for PanicsOnArrival {
    fn from(_: i64) -> PanicsOnArrival {
        panic!("in a conversion")
    }
}

#[test]
fn a_panic_becomes_the_error_of_the_script() {
    type Never = Pending<Result<(), ScriptError>>;
    let source = "pub fn now(n: int); pub pausable fn early(); pub pausable fn late(); pub pausable fn dropped();";
    let module = Module::new("bad", source)
        .function("now", |n: i64| -> Result<(), ScriptError> { panic!("at {n}") })
        .async_function("early", || -> Never { panic!("before the future") })
        .async_function("late", async || -> Result<(), ScriptError> { std::panic::panic_any(7) })
        .async_function("dropped", async || {
            let _guard = PanicsOnDrop;
            pending::<Result<(), ScriptError>>().await
        });
    let script = r#"
        import bad;
        pub fn now() -> string { try { bad.now(3); "" } catch error { "${error.kind}: ${error.message}" } }
        pub pausable fn early() { bad.early(); }
        pub pausable fn late() { bad.late(); }
        pub pausable fn dropped() { timeout(1, pausable fn() { bad.dropped() }); }
        pub fn one() -> int { 1 }"#;
    for run in runs(Compiler::new().module(module), script) {
        assert_eq!(run.call::<String>("now", ()).unwrap(), "panic: the host's `bad.now` panicked: at 3");
        assert_eq!(thrown(run.call::<()>("early", ())).message(), "the host's `bad.early` panicked: before the future");
        assert_eq!(thrown(run.call::<()>("late", ())).message(), "the host's `bad.late` panicked");
        assert_eq!(thrown(run.call::<()>("dropped", ())).kind(), "timeout");
        assert_eq!(thrown(run.call::<PanicsOnArrival>("one", ())).kind(), "panic");
        assert_eq!(run.call::<i64>("one", ()).unwrap(), 1);
    }
}

#[test]
fn a_host_function_can_call_back_into_its_run() {
    let script = "import host; pub fn down(n: int) -> int { if n == 0 { 1 / n } else { host.again(n - 1) } }
        pub fn later() { spawn { sleep(50); try { down(1); } catch _ {} }; }";
    let own: Arc<Mutex<Weak<Run>>> = Arc::default();
    let inner = own.clone();
    let module = Module::new("host", "pub fn again(n: int) -> int;").function("again", move |n: i64| {
        let run = inner.lock().unwrap().upgrade().unwrap();
        Ok(run.call::<i64>("down", (n,))?)
    });
    for program in programs(Compiler::new().module(module), script) {
        let run = Arc::new(program.start().unwrap());
        *own.lock().unwrap() = Arc::downgrade(&run);
        assert_eq!(thrown(run.call::<i64>("down", (3,))).kind(), "divide_by_zero");

        // The spare threads of those calls may still be there, so this tries a run that has one thread and is finishing.
        let run = Arc::new(program.start().unwrap());
        *own.lock().unwrap() = Arc::downgrade(&run);
        run.call::<()>("later", ()).unwrap();
        assert_eq!(run.finish(), kl_vm::Exit::Finished);
    }
}

#[test]
fn a_host_function_that_blocks_holds_up_only_its_own_task() {
    let (release, released) = mpsc::channel();
    let released = Mutex::new(released);
    let module = Module::new("door", "pub fn wait(); pub fn open();")
        .function("wait", move || {
            released.lock().unwrap().recv_timeout(PATIENCE).map_err(|e| ScriptError::new("io", e))
        })
        .function("open", move || release.send(()).map_err(|error| ScriptError::new("io", error)));
    let script = "import door; pub pausable fn f() { spawn { sleep(1); door.open(); }; door.wait(); }";
    for run in runs(Compiler::new().module(module), script) {
        run.call::<()>("f", ()).unwrap();
    }
}
