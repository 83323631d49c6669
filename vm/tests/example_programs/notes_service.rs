//! `notes_service.kl` as curl uses it, across a restart.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::example_with_imports;
use crate::process::{Folder, finish};

/// The service, which is killed if the test leaves it behind.
struct Service<'a> {
    child: Child,
    url: String,
    folder: &'a Folder,
}

impl Service<'_> {
    fn start(folder: &Folder) -> Service<'_> {
        let mut command = folder.command(&["notes_service.kl", "127.0.0.1:0", "data"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let greeting = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Service { child, url: greeting.replace("serving ", ""), folder }
    }

    /// Each visitor has a file of cookies.
    fn command(&self, visitor: &str, options: &[&str], path: &str) -> Command {
        let mut curl = Command::new("curl");
        curl.args(["--disable", "--silent", "--show-error", "--noproxy", "*", "--path-as-is"]);
        curl.args(["--cookie", visitor, "--cookie-jar", visitor]).args(options).arg(format!("{}{path}", self.url));
        curl.current_dir(self.folder.path());
        curl
    }

    /// Returns the body, and then the status.
    fn curl(&self, visitor: &str, options: &[&str], path: &str) -> String {
        let run = finish(self.command(visitor, options, path).args(["--write-out", " %{http_code}"]));
        assert_eq!(run.status, 0, "{}", run.stderr);
        run.stdout
    }

    fn stop(mut self) {
        assert_eq!(finish(Command::new("sh").args(["-c", &format!("kill {}", self.child.id())])).status, 0);
        assert_eq!(std::io::read_to_string(self.child.stderr.take().unwrap()).unwrap(), "");
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Service<'_> {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn folder() -> Folder {
    example_with_imports("notes_service.kl", &["lib/notes_site.kl", "lib/notes_store.kl"])
}

#[test]
fn notes_and_files_belong_to_their_visitor_and_outlive_a_clean_stop() {
    let (folder, content) = (folder(), "0123456789".repeat(300_000));
    folder.write("upload", &content);
    let service = Service::start(&folder);
    assert_eq!(service.curl("ann", &[], "/notes"), "[] 200");
    let mut watcher = service.command("ann", &["--no-buffer"], "/events").stdout(Stdio::piped()).spawn().unwrap();
    let mut events = BufReader::new(watcher.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(events.next().unwrap(), "data: []");

    let page = service.curl("ann", &["--location", "--data-urlencode", "text=<b>'); drop table note; é"], "/");
    assert!(page.contains("<li>&lt;b&gt;&#39;); drop table note; é</li>"), "{page}");
    assert!(service.curl("ann", &["--upload-file", "upload"], "/notes/1/file").ends_with(" 200"));
    assert!(events.any(|line| line.contains(r#""attachment":3000000"#)));
    service.stop();
    // curl fails if a stream is cut.
    assert!(watcher.wait().unwrap().success());

    let service = Service::start(&folder);
    assert!(service.curl("ann", &[], "/notes/1/file") == content + " 200");
    assert_eq!(service.curl("bo", &[], "/notes"), "[] 200");
    for options in [&[][..], &["--upload-file", "upload"]] {
        assert!(service.curl("bo", options, "/notes/1/file").ends_with(" 404"));
    }
    assert_eq!(service.curl("ann", &["--request", "DELETE"], "/notes/1"), " 204");
    assert_eq!(std::fs::read_dir(folder.path().join("data/attachments")).unwrap().count(), 0);
    service.stop();
}

#[test]
fn bad_requests_are_refused() {
    let folder = folder();
    folder.write("long", "x".repeat(100_000));
    let service = Service::start(&folder);
    assert!(service.curl("ann", &["--data", "text=a"], "/").ends_with(" 403"));
    assert!(service.curl("ann", &[], "/").ends_with(" 200"));
    for (options, path, part) in [
        (&["--data", r#"{"text": 5}"#][..], "/notes", "$.text"),
        (&["--data", "text=+"], "/", "a note needs a text\"} 400"),
        (&["--data", "@long"], "/notes", "limit of 65536 bytes\"} 413"),
        (&[], "/static/../notes.db", "Not Found 404"),
    ] {
        let answer = service.curl("ann", options, path);
        assert!(answer.contains(part), "{answer}");
    }
    service.stop();
}
