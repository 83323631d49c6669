//! The larger examples, used with real arguments. `scripts.rs` runs their demonstrations.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::Stdio;

use crate::example;

#[test]
fn a_log_is_summarised_the_same_however_it_was_saved() {
    let line =
        |path| format!("192.0.2.1 - - [01/Mar/2025:10:00:00 +0000] \"GET {path} HTTP/1.1\" 500 10 \"-\" \"curl\"\n");
    let clean = [line("/a"), "noise\n".into(), line("/b?q=1"), line("/b")].concat();
    let folder = example("log_summary.kl");
    let summary = |log: &str| {
        folder.write("logs/web.log", log);
        folder.vm(&["log_summary.kl", "--json", "--top", "1", "logs"]).stdout.replace([' ', '\n'], "")
    };
    let expected = summary(&clean);
    for part in [r#""requests":3,"bytes_sent":30"#, r#"["logs/web.log",2]"#, r#""failing_paths":{"/b":2}"#] {
        assert!(expected.contains(part), "{expected}");
    }
    for form in [clean.replace('\n', "\r\n"), format!("\u{feff}{clean}"), clean.trim_end().into()] {
        assert_eq!(summary(&form), expected);
    }
    let missing = folder.vm(&["log_summary.kl", "logs", "absent.log"]);
    assert!(missing.status == 2 && missing.stderr.contains("absent.log"), "{missing:?}");
}

#[test]
fn the_job_runner_runs_what_is_needed_and_refuses_a_bad_plan() {
    let folder = example("job_runner.kl");
    let run = |plan: &str, goals: &[&str]| {
        folder.write("plan.json", plan.replace('\'', "\""));
        folder.vm(&[&["job_runner.kl", "--parallel", "2", "plan.json"], goals].concat())
    };
    let plan = "{'copy': {'run': ['cp', 'a; b', 'c'], 'needs': ['make']}, 'make': {'run': ['touch', 'a; b']},
                 'fail': {'run': ['false']}}";
    let chosen = run(plan, &["copy"]);
    assert_eq!((chosen.status, chosen.stdout.as_str()), (0, "make  ok\ncopy  ok\n"));
    assert_eq!(run(plan, &[]).status, 1);
    for (plan, cause) in [
        ("{'a': {'run': ['true'], 'needs': ['b']}, 'b': {'run': ['true'], 'needs': ['a']}}", "a -> b -> a"),
        ("{'a': {'run': ['true'], 'needs': ['b']}}", "`a` needs `b`"),
        ("{'a': {'run': 'true'}}", "$.a.run"),
    ] {
        let refused = run(plan, &[]);
        assert!(refused.status == 2 && refused.stderr.contains(cause), "{refused:?}");
    }
}

#[test]
fn the_key_value_server_takes_pipelined_binary_commands_and_outlives_bad_ones() {
    let folder = example("key_value_server.kl");
    let mut server = folder.command(&["key_value_server.kl", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn().unwrap();
    let greeting = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let exchange = |commands: &[u8]| -> std::io::Result<Vec<u8>> {
        let (mut conn, mut replies) = (TcpStream::connect(greeting.trim_start_matches("listening on "))?, Vec::new());
        conn.write_all(commands)?;
        conn.shutdown(Shutdown::Write)?;
        conn.read_to_end(&mut replies).map(|_| replies)
    };
    let replies =
        [&b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$3\r\n\xff\r\n\r\nPING\r\n"[..], b"*1\r\n$-5\r\n", b"get k\n"].map(exchange);
    server.kill().and_then(|()| server.wait()).unwrap();

    let [stored, refused, fetched] = replies.map(Result::unwrap);
    assert_eq!(stored, b"+OK\r\n+PONG\r\n");
    assert!(refused.starts_with(b"-ERR Protocol error"));
    assert_eq!(fetched, b"$3\r\n\xff\r\n\r\n");
}
