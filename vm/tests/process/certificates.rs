//! Certificates that openssl makes for a test.

use std::process::Command;

use super::{Folder, finish};

/// Two authorities, `ours` and `other`, and a certificate from the first for 127.0.0.1 alone. `alone` is the
/// like, but self-signed.
pub(crate) fn make_certificates(folder: &Folder) {
    let leaf = "-CA ours.pem -CAkey ours.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let alone = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    for (name, more) in [("ours", ""), ("other", ""), ("server", leaf), ("alone", alone)] {
        let words = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 -subj /CN={name} \
             -keyout {name}.key -out {name}.pem {more}"
        );
        let run = finish(Command::new("openssl").args(words.split_whitespace()).current_dir(folder.path()));
        assert_eq!(run.status, 0, "{}", run.stderr);
    }
}
