//! NATS servers on free ports of the loopback interface, each with JetStream in a folder of its own.

use std::env;
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use super::Folder;
use super::background::{Running, read, wait_until};
use super::optional::report_skip;

/// The server is killed when this is dropped.
pub(crate) struct Server {
    process: Option<Running>,
    pub(crate) folder: Folder,
    pub(crate) port: u16,
}

/// `KL_NATS_SERVER` names a server that must be there. Debian puts its own where a user's `PATH` does not lead.
fn program() -> Option<PathBuf> {
    let mut folders = Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    folders.push("/usr/sbin".into());
    let installed = || folders.iter().map(|folder| folder.join("nats-server")).find(|path| path.is_file());
    env::var_os("KL_NATS_SERVER").map(PathBuf::from).or_else(installed)
}

/// If there is no server, this says that the test is skipped.
pub(crate) fn is_installed(test: &str) -> bool {
    let is_there = program().is_some();
    if !is_there {
        report_skip(test, "`nats-server`");
    }
    is_there
}

/// The port is below those that the system hands out, so it stays free while its server is down.
pub(crate) fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..32_000));
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

impl Server {
    /// `settings` are further lines of its configuration.
    pub(crate) fn start(settings: &str) -> Server {
        Server::start_with(&format!("jetstream {{ store_dir: store }}\n{settings}"))
    }

    /// `settings` are all of its configuration but its address.
    pub(crate) fn start_with(settings: &str) -> Server {
        let port = free_port();
        let folder = Folder::with("server.conf", format!("listen: \"127.0.0.1:{port}\"\n{settings}\n"));
        let mut server = Server { process: None, folder, port };
        server.restart();
        server
    }

    pub(crate) fn start_three() -> [Server; 3] {
        let ports = [(); 3].map(|()| free_port());
        let routes = ports.map(|port| format!("\"nats://127.0.0.1:{port}\"")).join(", ");
        ports.map(|port| {
            let cluster = format!("cluster {{ name: test, listen: \"127.0.0.1:{port}\", routes: [{routes}] }}");
            Server::start(&format!("server_name: n{port}\n{cluster}"))
        })
    }

    pub(crate) fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.port)
    }

    pub(crate) fn log(&self) -> String {
        read(&self.folder, "errors")
    }

    pub(crate) fn signal(&self, name: &str) {
        self.process.as_ref().unwrap().signal(name);
    }

    /// Ends it with SIGKILL.
    pub(crate) fn kill(&mut self) {
        self.process = None;
    }

    /// Starts it on the same port and with the same store, and waits until it is ready.
    pub(crate) fn restart(&mut self) {
        self.kill();
        let before = self.log().len();
        let mut command = Command::new(program().unwrap());
        command.args(["--config", "server.conf"]).current_dir(self.folder.path());
        let mut process = Running::start(&self.folder, command);
        wait_until(|| {
            assert!(process.0.try_wait().unwrap().is_none(), "the server has ended:\n{}", self.log());
            self.log()[before..].contains("Server is ready")
        });
        self.process = Some(process);
    }
}
