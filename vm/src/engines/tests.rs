//! Tests what an executable owns, and the check of a first state's arguments.

use std::fs::File;
use std::os::unix::fs::FileExt;

use kl_compiler::{Request, Roots};

use super::*;
use crate::library::Files;
use crate::natives;

fn link(source: &str) -> Image {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, source).unwrap();
    let request = Request {
        root: file.path(),
        loader: &Files,
        natives: &natives::describe,
        new_stack: |_, run| run(),
        roots: Roots::All { also: None },
        weave: true,
        simulate: false,
        stoppable: false,
        durable: None,
        warn: false,
        passes: kl_compiler::Passes::ALL,
    };
    Image::link(kl_compiler::compile(&request).ok().expect("the source compiles").program)
}

fn function_named(image: &Image, name: &str) -> FunctionId {
    FunctionId(image.program.functions.iter().position(|function| function.name == name).unwrap() as u32)
}

/// Returns whether the memory at `address` is mapped, and has this number in its first bytes.
fn holds_number(address: usize, number: i64) -> bool {
    let mut bytes = [0; 64];
    let is_mapped = File::open("/proc/self/mem").unwrap().read_exact_at(&mut bytes, address as u64).is_ok();
    is_mapped && bytes.windows(size_of::<i64>()).any(|window| window == number.to_ne_bytes())
}

/// Another test may map the same address again at once, so this one looks for a number that only its own code has.
#[test]
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), ignore = "reads x86-64 code through /proc")]
fn dropping_an_executable_unmaps_its_code_and_no_other() {
    const NUMBER: i64 = 0x1234_5678_9abc_def1;
    let compile = || {
        let image = link(&format!("fn number() -> int {{ {NUMBER} }}"));
        let function = function_named(&image, "number");
        let executable = Executable::compiled(image, Backend::new().unwrap(), 0);
        let Kind::Compiled(jit) = &executable.kind else { unreachable!() };
        let address = jit.compile_for_test(function);
        (executable, address)
    };
    let (first, first_address) = compile();
    let (second, second_address) = compile();
    assert!(holds_number(first_address, NUMBER) && holds_number(second_address, NUMBER));

    drop(first);
    assert!(!holds_number(first_address, NUMBER) && holds_number(second_address, NUMBER));
    drop(second);
    assert!(!holds_number(second_address, NUMBER));
}

#[test]
fn a_first_state_takes_only_arguments_that_fit() {
    let image =
        link("pausable fn wait(ms: int) { sleep(ms); }  pausable fn halve(x: float) { sleep(1); print(x / 2.0); }");
    let [wait, halve] = ["wait", "halve"].map(|name| function_named(&image, name));
    let executable = Executable::interpreted(image, None);

    let state = executable.start_state(wait, vec![Value::int(7)]);
    assert_eq!(Vec::from_iter(state.variables().map(|(_, value)| value.words())), [[7]]);

    for (function, count) in [(wait, 0), (wait, 2), (halve, 1)] {
        let start = || drop(executable.start_state(function, vec![Value::int(7); count]));
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(start)).is_err());
    }
}
