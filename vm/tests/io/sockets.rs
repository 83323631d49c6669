//! Sockets whose peers do what a script cannot.
#![expect(unsafe_code, reason = "the tests make system calls")]

use std::io::Write;
use std::net::TcpStream;
use std::os::fd::AsRawFd;

use crate::process::Folder;
use crate::running::Running;

#[test]
fn what_follows_an_urgent_byte_is_read() {
    let script = r#"
        import io;
        import net;

        pausable fn main() {
            let listener = net.listen("127.0.0.1:0");
            print(listener.address());
            let conn = listener.accept();
            // All has come, and the poller has seen it, before the first read.
            io.read_line();
            sleep(50);
            print(timeout(60_000, pausable fn() { conn.read_line() }));
        }"#;
    let folder = Folder::with("script.kl", script);
    let mut running = Running::start(&mut folder.command(&["script.kl"]));
    let mut stream = TcpStream::connect(running.line()).unwrap();
    stream.set_nodelay(true).unwrap();
    stream.write_all(b"ab").unwrap();
    // SAFETY: the socket is open, and the call reads the one byte that it is given.
    assert_eq!(unsafe { libc::send(stream.as_raw_fd(), b"!".as_ptr().cast(), 1, libc::MSG_OOB) }, 1);
    stream.write_all(b"cd\n").unwrap();
    running.send(b"sent\n");
    assert_eq!(running.line(), "Some(\"abcd\")");
}
