//! The natives of the module `os` that concern other processes.

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::io::child::{Child, Command};
use kl_runtime::scheduler::Worker;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::{Handle, List, Map, Text};

use crate::abi::{AsyncResult, HandleType, NativeCall, Utf8, natives, wait};

fn command(program: &str, args: &List) -> Command {
    let arguments = args.iter().filter_map(|arg| arg.as_string()).map(String::from).collect();
    Command { program: program.into(), arguments, ..Command::default() }
}

impl HandleType for Child {
    const NAME: &str = "Child";
}

natives!(
    #[native("os.run", finish = finish_future)]
    fn run(worker: &mut Worker, call: &NativeCall, program: &str, args: &List) -> AsyncResult<(i64, Utf8, Utf8)> {
        worker.current().check_cancel()?;
        let running = worker.io().children.clone().run(command(program, args));
        wait(worker, call, async {
            let (status, output, errors) = running.await?;
            Ok((status, Utf8::checked(output)?, Utf8::checked(errors)?))
        })
    }

    #[native("os.start", step = false)]
    fn start_child(worker: &mut Worker, program: &str, args: &List, env: &Map, dir: &str) -> Fallible<Handle<Child>> {
        if let Some((name, _)) = env.strings().find(|(name, _)| name.is_empty() || name.contains('=')) {
            return Err(Failure::new("value", format!("{name:?} cannot be the name of an environment variable")));
        }
        let mut command = command(program, args);
        command.variables = env.strings().map(|(name, value)| (name.into(), value.into())).collect();
        command.folder = (!dir.is_empty()).then(|| dir.into());
        // The child shares the process's standard error, so its lines must follow what the script has printed.
        worker.printer().flush();
        worker.io().children.start(&command).map(Handle::new)
    }

    #[native("os.Child.write_bytes", finish = finish_future)]
    fn write_bytes(worker: &mut Worker, call: &NativeCall, child: &Handle<Child>, data: &Text) -> AsyncResult<()> {
        let child = child.clone();
        let data = data.clone();
        wait(worker, call, async move { child.write(data.as_bytes()).await })
    }

    #[native("os.Child.close_input", step = true)]
    fn close_input(child: &Handle<Child>) {
        child.close_input();
    }

    #[native("os.Child.wait", finish = finish_future)]
    fn wait_for_end(worker: &mut Worker, call: &NativeCall, child: &Handle<Child>) -> AsyncResult<i64> {
        let child = child.clone();
        wait(worker, call, async move { child.wait().await })
    }

    #[native("os.Child.kill", step = true)]
    fn kill(child: &Handle<Child>) {
        child.kill();
    }

    #[native("os.Child.id", step = false)]
    fn id(child: &Handle<Child>) -> i64 {
        child.id().into()
    }
);
