//! A client in another language takes part: Python's nats-py.

use crate::node::{ENGINES, Node, need_server};
use crate::process::nats::Server;
use crate::process::optional::python_with;
use crate::process::{Folder, finish, repository};

const SCRIPT: &str = r#"
    import cluster; import os;

    struct Resize { id: int, url: string }
    struct Words { text: string }

    pausable fn main() {
        let link = cluster.connect(os.args()[0]);
        let (end, jobs): (Mailbox<()>, cluster.Queue<Resize>) = (link.subscribe("end"), link.queue("images.resize"));
        (spawn link.serve("divide", fn((top, bottom): (int, int)) { top / bottom })).background();
        jobs.put(Resize(id: 0, url: "kl"), id: "from-kl");
        print("ready");
        while jobs.len() < 2 { sleep(5); }
        (spawn jobs.serve(fn(job) {
            let answer = try { let words: Words = link.call("shout", Words(text: job.url)); words.text } catch e { str(e) };
            link.publish("results.${job.id}", [answer]);
        }, limit: 1)).background();
        end.get();
        print(jobs.failed().map(fn(failed) { (failed.text.slice(0, 8), failed.error.kind) }));
    }"#;

const PYTHON_FINDS: &str = r#"True
results.0 ['KL']
results.1 ['CAFÉ']
results.2 ['Error(kind: "error", message: "nothing to shout", code: "")']
3
[('Nats-Service-Error', 'divide_by_zero: division by zero'), ('Nats-Service-Error-Code', '500')] {'kind': 'divide_by_zero', 'message': 'division by zero', 'code': ''}
"#;

const KL_FINDS: &str = "ready
[(\"not JSON\", \"value\"), (\"\u{fffd}\u{fffd}\", \"value\"), (\"\", \"value\"), (\"xxxxxxxx\", \"value\")]
";

#[test]
fn python_puts_jobs_serves_calls_and_reads_messages() {
    need_server!();
    for engine in ENGINES {
        let Some(mut python) = python_with("the cluster with Python", "import nats", "nats-py") else { return };
        let server = Server::start("");
        let mut node = Node::start_in(Folder::with("a.kl", SCRIPT), &["--engine", engine, "a.kl", &server.url()]);
        node.wait_for("ready");
        let run =
            finish(python.arg(repository().join("vm/tests/cluster/peer.py")).arg(server.url()).env("PYTHONUTF8", "1"));
        assert_eq!((run.status, run.stderr.as_str(), run.stdout.as_str()), (0, "", PYTHON_FINDS));
        node.assert_succeeds();
        assert_eq!((node.output(), node.errors()), (KL_FINDS.into(), String::new()));
    }
}
