//! An HTTP server that records what it is asked.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Request {
    pub(crate) path: String,
    pub(crate) key: String,
    pub(crate) body: String,
}

pub(crate) struct Peer {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Peer {
    /// `answer` is given each request with its number, from 1. If it returns `None`, the client is left waiting.
    pub(crate) fn start(answer: fn(&Request, usize) -> Option<String>) -> Peer {
        let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let peer = Peer { url: format!("http://{}", listener.local_addr().unwrap()), requests: requests.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let requests = requests.clone();
                thread::spawn(move || serve(stream, &requests, answer));
            }
        });
        peer
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn serve(stream: TcpStream, log: &Mutex<Vec<Request>>, answer: fn(&Request, usize) -> Option<String>) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    loop {
        let request = read_request(&mut reader)?;
        let mut requests = log.lock().unwrap();
        requests.push(request.clone());
        let number = requests.len();
        drop(requests);
        if let Some(text) = answer(&request, number) {
            (&stream)
                .write_all(format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{text}", text.len()).as_bytes())
                .ok()?;
        }
    }
}

fn read_line(reader: &mut impl BufRead) -> Option<String> {
    let mut line = String::new();
    reader.read_line(&mut line).ok()?;
    line.strip_suffix("\r\n").map(String::from)
}

fn read_request(reader: &mut impl BufRead) -> Option<Request> {
    let path = read_line(reader)?.split(' ').nth(1)?.to_owned();
    let (mut request, mut length) = (Request { path, key: String::new(), body: String::new() }, Some(0));
    while let Some((name, value)) = read_line(reader)?.split_once(": ") {
        match name {
            "idempotency-key" => request.key = value.into(),
            "content-length" => length = value.parse().ok(),
            "transfer-encoding" => length = None,
            _ => {}
        }
    }
    if let Some(length) = length {
        reader.take(length).read_to_string(&mut request.body).ok()?;
        return Some(request);
    }
    loop {
        let size = u64::from_str_radix(&read_line(reader)?, 16).ok()?;
        reader.take(size).read_to_string(&mut request.body).ok()?;
        read_line(reader)?;
        if size == 0 {
            return Some(request);
        }
    }
}
