//! The natives of the module `os` that concern this process.

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::io::{names, working_folder};
use kl_runtime::scheduler::Worker;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::List;

use crate::abi::{AsyncResult, NativeCall, Utf8, natives, wait};

natives!(
    #[native("os.args", step = false)]
    fn args(worker: &mut Worker, call: &NativeCall) -> Fallible<List> {
        List::of_strings(call.result, worker.arguments())
    }

    #[native("os.env")]
    fn env(name: &str) -> Fallible<Option<Utf8>> {
        std::env::var_os(name).map(|value| Utf8::new(names::to_script(value))).transpose()
    }

    #[native("os.cwd")]
    fn cwd() -> Fallible<Utf8> {
        Utf8::new(working_folder()?)
    }

    #[native("os.pid")]
    fn pid() -> i64 {
        std::process::id().into()
    }

    #[native("os.script_path", step = false)]
    fn script_path(worker: &mut Worker) -> Fallible<Utf8> {
        Utf8::new(names::to_script(worker.script_path()))
    }

    #[native("os.hostname")]
    fn hostname() -> Fallible<Utf8> {
        Utf8::new(kl_runtime::sys::host_name())
    }

    #[native("os.cores")]
    fn cores() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    #[native("os.exit", step = false)]
    fn exit(worker: &mut Worker, status: i64) -> Fallible<()> {
        let unfit = |_| Failure::new("value", format!("an exit status is from 0 to 255, and {status} is not"));
        Err(worker.exit(u8::try_from(status).map_err(unfit)?))
    }

    #[native("os.wait_for_interrupt", finish = finish_future)]
    fn wait_for_interrupt(worker: &mut Worker, call: &NativeCall) -> AsyncResult<()> {
        let interrupt = worker.next_interrupt();
        wait(worker, call, async {
            interrupt.await;
            Ok(())
        })
    }
);
