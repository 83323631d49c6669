//! The benchmarks give the right answers at small sizes. The answers are worked out here in Rust.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::{Command, Stdio};

use crate::process::finish;
use crate::{example, scripts_in};

/// The benchmarks that take no size, and have a test of their own.
const UNSIZED: [&str; 6] = ["echo", "lines", "sales", "serve", "sha256", "transfer"];

#[test]
fn each_benchmark_gives_its_answer() {
    for name in scripts_in("examples/bench/kl").iter().filter(|name| !UNSIZED.contains(&name.as_str())) {
        let (script, (size, answer)) = (format!("bench/kl/{name}.kl"), size_and_answer(name));
        let run = example(&script).vm(&["--check-leaks", &script, &size.to_string()]);
        assert_eq!((run.status, run.stdout.trim_end()), (0, answer.as_str()), "{name}: {}", run.stderr);
    }
}

#[test]
fn each_everyday_workload_compiles() {
    for name in scripts_in("examples/bench/everyday/kl") {
        let script = format!("bench/everyday/kl/{name}.kl");
        let run = example(&script).vm(&["check", &script]);
        assert_eq!((run.status, run.stderr.as_str()), (0, ""), "{name}");
    }
}

#[test]
fn the_roles_of_the_cluster_benchmark_compile() {
    let run = example("bench/cluster/roles.kl").vm(&["check", "bench/cluster/roles.kl"]);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
}

fn size_and_answer(name: &str) -> (u64, String) {
    let sum_below = |limit: u64| limit * (limit - 1) / 2;
    let nodes = |depth: u32| 2_u64.pow(depth) - 1;
    let (size, number) = match name {
        "hello" => return (0, "hello".into()),
        "nbody" => return (1000, nbody(1000)),
        "sorting" => return (5000, sorting(5000)),
        "words" => return (5000, words(5000)),
        "deep" => (1000, 1000 + 100 * 99),
        "yield" => (1000, 1000),
        "fib" | "woven_fib" => (20, fibonacci(20)),
        "parallel" => (4, 4 * fibonacci(27)),
        "generator" | "skynet" => (1000, sum_below(1000)),
        "queue" => (4000, 4 * sum_below(1000)),
        "select" => (3000, (1 + 2 + 3) * sum_below(1000)),
        "ring" => (2000, 2000 % 503 + 1),
        "sleepers" => (100, 100),
        "trees" => (3, 3 * nodes(14) + nodes(18)),
        "inserts" => (2000, (0..2000).map(|id| id + format!("customer-{}", id % 1000).len() as u64 + id / 2).sum()),
        "orders" => {
            let text = |id| format!("customer-{}new and priced", id % 1000).len() as u64;
            (2000, (0..2000).map(|id| id % 100 * 3 / 2 + text(id)).sum())
        }
        _ => panic!("{name}.kl needs an answer here"),
    };
    (size, number.to_string())
}

fn fibonacci(n: u32) -> u64 {
    (0..n).fold((0, 1), |(current, next), _| (next, current + next)).0
}

/// The pseudo-random numbers of the benchmarks, which are those of MINSTD.
fn random_numbers(count: usize) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(1), |state| Some(state * 48271 % 2147483647)).skip(1).take(count)
}

fn sorting(size: usize) -> String {
    let mut numbers = Vec::from_iter(random_numbers(size));
    let mut entries = Vec::from_iter(numbers.iter().map(|number| format!("user-{}", number % 1_000_000)).zip(0..));
    numbers.sort();
    entries.sort();
    let (name, rank) = &entries[size / 2];
    format!("{} {name} {rank}", numbers[size / 2])
}

fn words(size: usize) -> String {
    let mut counts = HashMap::<u64, u32>::new();
    for number in random_numbers(size) {
        *counts.entry(number % 50_000).or_default() += 1;
    }
    format!("{} {}", counts.len(), counts.values().max().unwrap())
}

fn nbody(steps: u32) -> String {
    const STEP: f64 = 0.01;
    let (mut masses, mut places, mut speeds) = (vec![40.0], vec![[0.0; 3]], vec![[0.0; 3]]);
    for k in [1.0_f64, 2.0, 3.0, 4.0] {
        masses.push(0.001 * k);
        places.push([4.0 * k, 0.0, 0.1 * k]);
        speeds.push([0.0, (10.0 / k).sqrt(), 0.0]);
    }
    for _ in 0..steps {
        for (speed, place) in speeds.iter_mut().zip(&places) {
            for (other, mass) in places.iter().zip(&masses).filter(|(other, _)| *other != place) {
                let offset = [0, 1, 2].map(|axis| other[axis] - place[axis]);
                let distance = offset.iter().map(|part| part * part).sum::<f64>().sqrt();
                *speed = [0, 1, 2].map(|axis| speed[axis] + STEP * mass * offset[axis] / distance.powi(3));
            }
        }
        for (place, speed) in places.iter_mut().zip(&speeds) {
            *place = [0, 1, 2].map(|axis| place[axis] + STEP * speed[axis]);
        }
    }
    format!("{:.3}", places[1][0])
}

#[test]
fn lines_counts_lines_and_their_bytes() {
    let folder = example("bench/kl/lines.kl");
    folder.write("text", "one\n\nthree\n");
    assert_eq!(folder.vm(&["bench/kl/lines.kl", "text"]).stdout, "3 8\n");
}

#[test]
fn echo_sends_lines_back() {
    let folder = example("bench/kl/echo.kl");
    let mut server = folder.command(&["bench/kl/echo.kl"]).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let exchange = || -> std::io::Result<String> {
        let (mut conn, mut reply) = (TcpStream::connect(format!("127.0.0.1:{port}"))?, String::new());
        conn.write_all(b"one\ntwo\n")?;
        conn.shutdown(Shutdown::Write)?;
        conn.read_to_string(&mut reply).map(|_| reply)
    };
    let reply = exchange();
    server.kill().and_then(|()| server.wait()).unwrap();
    assert_eq!(reply.unwrap(), "one\ntwo\n");
}

/// The server is not run, since it needs a port that is known to be free.
#[test]
fn serve_compiles() {
    let run = example("bench/kl/serve.kl").vm(&["check", "bench/kl/serve.kl"]);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
}

#[test]
fn sales_adds_up_a_table_in_both_ways() {
    let folder = example("bench/kl/sales.kl");
    folder.write("table", "id,customer,quantity,price,note\r\n1,Ann,2,1.75,\r\n2,Bo,1,10.0,\"a, b\"\r\n");
    for mode in ["decode", "open"] {
        assert_eq!(folder.vm(&["bench/kl/sales.kl", mode, "table"]).stdout, "25\n");
    }
}

#[test]
fn sha256_prints_what_openssl_does() {
    let folder = example("bench/kl/sha256.kl");
    folder.write("data", "several pieces".repeat(200_000));
    let openssl = finish(Command::new("openssl").args(["dgst", "-sha256", "-r", "data"]).current_dir(folder.path()));
    assert_eq!(folder.vm(&["bench/kl/sha256.kl", "data"]), openssl);
}

/// The file goes up through the proxy, comes down through it, and is unpacked.
#[test]
fn transfer_delivers_a_file() {
    const SCRIPT: &str = "bench/kl/transfer.kl";
    let folder = example(SCRIPT);
    let text = String::from_iter(random_numbers(50_000).map(|number| number.to_string()));
    folder.write("text", &text);
    assert_eq!(finish(Command::new("python3").args(["-m", "gzip", "text"]).current_dir(folder.path())).status, 0);
    let serve = |upstream: &str| {
        let mut server = folder.command(&[SCRIPT, "serve", ".", upstream]).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        (server, format!("http://127.0.0.1:{port}"))
    };
    let (origin, origin_url) = serve("");
    let (proxy, proxy_url) = serve(&origin_url);
    let url = format!("{proxy_url}/proxy/received");
    let runs = [["upload", &url, "text.gz"], ["download", &url, "copy.gz"], ["gunzip", "copy.gz", "copy"]]
        .map(|[command, from, to]| folder.vm(&[SCRIPT, command, from, to]));
    for mut server in [origin, proxy] {
        server.kill().and_then(|()| server.wait()).unwrap();
    }
    assert!(runs.iter().all(|run| run.status == 0), "{runs:?}");
    assert!(std::fs::read_to_string(folder.path().join("copy")).unwrap() == text);
}
