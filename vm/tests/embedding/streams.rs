//! Writers and attached children in a host's run.

use kl_vm::{Capture, Compiler, RunOptions};

use crate::{captured, programs, runs};

#[test]
fn the_standard_streams_of_scripts_and_attached_children_are_the_hosts() {
    let source = r#"import io; import os;
        pausable fn main() {
            write("${os.script_path()} ${io.stdout().is_terminal()} ");
            io.stdout().write("out ");
            io.stderr().write("error ");
            write(os.run_attached("sh", ["-c", "cat; echo child >&2; exit 3"]));
        }"#;
    for program in programs(Compiler::new(), source) {
        let [out, errors] = [Capture::new(), Capture::new()];
        let options = RunOptions::new().stdout(out.clone()).stderr(errors.clone()).stdin(&b"input "[..]);
        program.start_with(options).unwrap().call::<()>("main", ()).unwrap();
        assert_eq!([out.take(), errors.take()], ["script.kl false out input 3", "error child\n"]);
    }
}

#[test]
fn a_long_copy_reaches_the_hosts_stream() {
    let source = r#"import io; pausable fn main() { io.copy(io.from_text("x".repeat(3000000)), io.stdout()); }"#;
    for program in programs(Compiler::new(), source) {
        let (run, output) = captured(&program);
        run.call::<()>("main", ()).unwrap();
        assert_eq!(output.take().len(), 3_000_000);
    }
}

#[test]
fn a_writer_that_is_open_when_the_run_is_dropped_reaches_its_file() {
    let source = r#"import fs;
        pub pausable fn log(file: string) {
            let out = fs.create(file);
            out.write("kept");
            spawn { park(); out.close(); };
        }"#;
    for run in runs(Compiler::new(), source) {
        let file = tempfile::NamedTempFile::new().unwrap();
        run.call::<()>("log", (file.path().to_str().unwrap(),)).unwrap();
        drop(run);
        assert_eq!(std::fs::read_to_string(file.path()).unwrap(), "kept");
    }
}
