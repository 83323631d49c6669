//! The durable examples, killed while they work.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use crate::peer::Peer;
use crate::process::background::{Running, read, wait_until};
use crate::process::{Folder, finish, repository};

fn example(name: &str) -> String {
    repository().join("examples").join(name).display().to_string()
}

#[test]
fn an_order_is_charged_with_one_key_and_refunded_on_a_cancel() {
    let (folder, bank) = (Folder::with("out", ""), Peer::start(|_, number| (number > 1).then(String::new)));
    let command = ["--durable", "store", &example("order.kl"), &bank.url];
    for requests in [1, 2] {
        let _running = Running::start(&folder, folder.command(&command));
        wait_until(|| bank.requests().len() >= requests);
    }
    assert_eq!(folder.vm(&["durable", "cancel", "store"]).status, 0);
    assert_eq!(folder.vm(&command).status, 0);
    let mut requests = bank.requests();
    requests.dedup();
    assert_eq!(Vec::from_iter(requests.iter().map(|request| request.path.as_str())), ["/charges", "/refunds"]);
}

#[test]
fn the_service_of_the_tour_keeps_a_vote_through_a_kill_and_an_edit() {
    let tour = std::fs::read_to_string(repository().join("docs/tour.md")).unwrap();
    let script = tour.rsplit("```kl\n").next().unwrap().split("```").next().unwrap();
    let folder = Folder::with("poll.kl", script);
    // No other test has this address, so its port is still free after a kill.
    let command = ["--durable", "state", "poll.kl", "127.0.17.9:0"];
    let running = Running::until_it_prints(&folder, &command, "\n");
    let address = read(&folder, "out").trim().rsplit(' ').next().unwrap().to_owned();
    let curl = |path: &str, options: &[&str]| {
        finish(Command::new("curl").args(["--silent", "--noproxy", "*", &format!("{address}{path}")]).args(options))
            .stdout
    };
    assert_eq!(curl("/votes", &["-d", r#"{"voter": "ann", "drink": "tea"}"#]), "counted\n");
    assert_eq!(curl("/votes", &["-d", "{}", "-o", "/dev/null", "-w", "%{http_code}"]), "400");
    drop(running);
    folder.write("poll.kl", script.replace("_ =>", "(_, \"/new\") => http.text(200, \"new\"),\n_ =>"));
    let _running = Running::start(&folder, folder.command(&command));
    wait_until(|| TcpStream::connect(&address).is_ok());
    assert_eq!([curl("/votes", &[]), curl("/new", &[])], [r#"{"ann":"tea"}"#, "new"]);
}

/// Sends a command, and returns the number that it is answered with.
fn ask(connection: &mut BufReader<TcpStream>, command: &str) -> Option<u64> {
    connection.get_mut().write_all(format!("{command}\r\n").as_bytes()).ok()?;
    let mut line = String::new();
    connection.read_line(&mut line).ok()?;
    line.strip_prefix(':')?.strip_suffix("\r\n")?.parse().ok()
}

#[test]
fn the_key_value_server_loses_no_write_that_it_has_acknowledged() {
    const CLIENTS: usize = 8;
    let folder = Folder::with("out", "");
    // No other test has this address, so its port is still free after a kill.
    let command = ["--durable", "store", &example("durable_key_value_server.kl"), "127.0.17.2:0"];
    let (mut running, mut acknowledged) = (Running::until_it_prints(&folder, &command, "\n"), [0; CLIENTS]);
    let address = read(&folder, "out").trim().rsplit(' ').next().unwrap().to_owned();
    for round in 1..=4 {
        wait_until(|| TcpStream::connect(&address).is_ok());
        let mut connections = [(); CLIENTS].map(|()| BufReader::new(TcpStream::connect(&address).unwrap()));
        for (client, connection) in connections.iter_mut().enumerate() {
            let kept = ask(connection, &format!("incrby key{client} 0")).unwrap();
            assert!((acknowledged[client]..=acknowledged[client] + 1).contains(&kept), "{kept} of {acknowledged:?}");
            acknowledged[client] = kept;
        }
        std::thread::scope(|scope| {
            for (client, (connection, count)) in connections.iter_mut().zip(&mut acknowledged).enumerate() {
                scope.spawn(move || {
                    while let Some(answer) = ask(connection, &format!("incr key{client}")) {
                        *count = answer;
                    }
                });
            }
            std::thread::sleep(Duration::from_millis(40 * round));
            drop(running);
        });
        running = Running::start(&folder, folder.command(&command));
    }
    assert!(acknowledged.iter().all(|&count| count > 0), "{acknowledged:?}");
}
