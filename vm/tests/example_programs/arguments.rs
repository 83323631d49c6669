//! The larger examples, used with real arguments. `scripts.rs` runs their demonstrations.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Stdio;
use std::thread::{self, JoinHandle};

use crate::example;
use crate::process::finish;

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

/// Answers one connection for each response, in order. Returns the URL, and a thread that gives the requests' heads.
fn scripted_api(responses: &[(&str, &str)]) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/orders", listener.local_addr().unwrap());
    let responses = Vec::from_iter(responses.iter().map(|(head, body)| format!("HTTP/1.0 {head}\r\n\r\n{body}")));
    let answer = move |response: &String| {
        let (mut conn, _) = listener.accept().unwrap();
        let lines = BufReader::new(&conn).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let request = Vec::from_iter(lines).join("\n");
        conn.write_all(response.as_bytes()).unwrap();
        request
    };
    (url, thread::spawn(move || responses.iter().map(answer).collect()))
}

#[test]
fn the_api_client_pages_waits_and_keeps_its_token_to_one_site() {
    const ORDER: &str = r#"[{"customer": "Ann", "cents": 250, "placedAt": "2025-03-01T09:30:00Z", "more": 1}]"#;
    let folder = example("api_client.kl");
    let run = |url: &str| {
        let arguments = ["api_client.kl", "--url", url, "--status", "on hold", "--out", "report.csv"];
        finish(folder.command(&arguments).env("API_TOKEN", "secret"))
    };
    let (url, api) = scripted_api(&[
        ("200 OK\r\nLink: </last>; rel=\"last\", </more?ids=1,2>; rel=\"next\"", ORDER),
        ("503 Busy\r\nRetry-After: Sat, 01 Mar 2025 09:30:00 GMT", ""),
        ("200 OK", ORDER),
    ]);
    assert_eq!(run(&url).stderr, "");
    let report = fs::read_to_string(folder.path().join("report.csv")).unwrap();
    assert_eq!(report, "customer,orders,total,last_order\r\nAnn,2,5.0,2025-03-01\r\n");
    for (request, target) in
        api.join().unwrap().iter().zip(["/orders?status=on%20hold", "/more?ids=1,2", "/more?ids=1,2"])
    {
        assert!(request.starts_with(&format!("GET {target} ")) && request.contains("Bearer secret"), "{request}");
    }

    for (responses, cause) in [
        (&[("429 Later\r\nRetry-After: 3600", "")], "a wait of 3600 s"),
        (&[("200 OK\r\nLink: <>; rel=next", "[]")], "lead back"),
        (&[("401 No", "")], "answered 401"),
    ] {
        let refused = run(&scripted_api(responses).0);
        assert!(refused.status == 1 && refused.stderr.contains(cause), "{refused:?}");
    }
    let (other_site, _) = scripted_api(&[("200 OK", "[]")]);
    let refused = run(&scripted_api(&[(&format!("200 OK\r\nLink: <{other_site}>; rel=next"), "[]")]).0);
    assert!(refused.status == 1 && refused.stderr.contains("another site"), "{refused:?}");
    assert!(folder.vm(&["test", "api_client.kl"]).stdout.ends_with("1 passed, 0 failed\n"));
}
