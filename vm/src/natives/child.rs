//! The natives of the module `os` that concern other processes.

use std::time::Duration;

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::io::child::{Child, Command};
use kl_runtime::io::reader::AnyReader;
use kl_runtime::io::writer::Writer;
use kl_runtime::scheduler::Worker;
use kl_runtime::task::Subject;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::{Handle, List, Map, Text};

use crate::abi::{AsyncResult, HandleType, Name, NativeCall, ToSubject, Utf8, natives, wait_for, wait_on};

fn command(program: &str, args: &List, dir: &str, env: &Map) -> Fallible<Command> {
    if let Some((name, _)) = env.strings().find(|(name, _)| name.is_empty() || name.contains('=')) {
        return Err(Failure::new("value", format!("{name:?} cannot be the name of an environment variable")));
    }
    Ok(Command {
        program: program.into(),
        arguments: args.iter().filter_map(|arg| arg.as_string()).map(String::from).collect(),
        variables: env.strings().map(|(name, value)| (name.into(), value.into())).collect(),
        folder: (!dir.is_empty()).then(|| dir.into()),
    })
}

fn command_line(program: Name<'_>, args: &List) -> impl ToSubject {
    move || Subject::Command { program: program.to_text(), arguments: args.clone() }
}

impl HandleType for Child {
    const NAME: &str = "Child";
}

natives!(
    #[native("os.run", finish = finish_future)]
    fn run(
        worker: &mut Worker,
        call: &NativeCall,
        program: Name<'_>,
        args: &List,
        dir: &str,
        env: &Map,
        input: &Text,
    ) -> AsyncResult<(i64, Utf8, Utf8)> {
        worker.current().check_cancel()?;
        let running = worker.io().children.clone().run(command(program.as_str(), args, dir, env)?, input.clone());
        wait_for(worker, call, &command_line(program, args), async {
            let (status, output, errors) = running.await?;
            Ok((status, Utf8::checked(output)?, Utf8::checked(errors)?))
        })
    }

    #[native("os.has_own_streams", step = false)]
    fn has_own_streams(worker: &mut Worker) -> bool {
        worker.io().input_is_inherited && worker.printer().is_inherited()
    }

    #[native("os.hand_over", finish = finish_future)]
    fn hand_over(
        worker: &mut Worker,
        call: &NativeCall,
        program: Name<'_>,
        args: &List,
        dir: &str,
        env: &Map,
    ) -> AsyncResult<i64> {
        worker.current().check_cancel()?;
        let running = worker.io().children.clone().run_attached(command(program.as_str(), args, dir, env)?);
        wait_for(worker, call, &command_line(program, args), running)
    }

    #[native("os.start", step = false)]
    fn start_child(
        worker: &mut Worker,
        program: &str,
        args: &List,
        env: &Map,
        dir: &str,
        pipe_stderr: bool,
    ) -> Fallible<Handle<Child>> {
        let command = command(program, args, dir, env)?;
        if !pipe_stderr {
            // The child shares the process's standard error, so its lines must follow what the script has printed.
            worker.printer().flush();
        }
        worker.io().children.start(&command, pipe_stderr).map(Handle::new)
    }

    #[native("os.Child.stdin", step = false)]
    fn stdin(child: &Handle<Child>) -> Handle<Writer> {
        Handle::new(Writer::new(child.clone()))
    }

    #[native("os.Child.stdout", step = false)]
    fn stdout(child: &Handle<Child>) -> Handle<AnyReader> {
        Handle::new(AnyReader::part_of(child.clone(), |child| child.reader()))
    }

    #[native("os.Child.stderr", step = false)]
    fn stderr(child: &Handle<Child>) -> Fallible<Handle<AnyReader>> {
        if child.error_reader().is_none() {
            return Err(Failure::new("state", "the child's standard error can be read only with `pipe_stderr: true`"));
        }
        Ok(Handle::new(AnyReader::part_of(child.clone(), |child| {
            child.error_reader().expect("the child has this pipe")
        })))
    }

    #[native("os.Child.signal", step = true)]
    fn signal(child: &Handle<Child>, name: &str) -> Fallible<()> {
        child.signal(name)
    }

    #[native("os.Child.stop", finish = finish_future)]
    fn stop(worker: &mut Worker, call: &NativeCall, child: &Handle<Child>, grace_ms: i64) -> AsyncResult<()> {
        let grace = Duration::from_millis(grace_ms.max(0) as u64);
        wait_on(worker, call, child, |child| async move { child.stop(grace).await })
    }

    #[native("os.Child.write_bytes", finish = finish_future)]
    fn write_bytes(worker: &mut Worker, call: &NativeCall, child: &Handle<Child>, data: &Text) -> AsyncResult<()> {
        let data = data.clone();
        wait_on(worker, call, child, |child| async move { child.write(data.as_bytes()).await })
    }

    #[native("os.Child.close_input", step = true)]
    fn close_input(child: &Handle<Child>) {
        child.close_input();
    }

    #[native("os.Child.wait", finish = finish_future)]
    fn wait_for_end(worker: &mut Worker, call: &NativeCall, child: &Handle<Child>) -> AsyncResult<i64> {
        wait_on(worker, call, child, |child| async move { child.wait().await })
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
