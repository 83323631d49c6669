//! Zones and hashes against Python's, and how both modules behave under a seed.

use std::process::Command;

use crate::process::{Folder, finish, run_script};

fn assert_same_output(script: &str, python: &str) {
    let theirs = finish(Command::new("python3").args(["-c", python]));
    assert_eq!((theirs.status, &*theirs.stderr), (0, ""));
    assert_eq!(run_script(script), theirs);
}

/// Each moment is shown in the zone, and its fields in UTC are read as a time of the zone, which meets gaps and folds.
#[test]
fn zones_agree_with_zoneinfo() {
    let zones = r#"["America/New_York", "Europe/Berlin", "Australia/Lord_Howe", "Asia/Kathmandu", "Pacific/Apia"]"#;
    let ranges =
        "[(-2000000000, 4000000000, 30000001), (1300000000, 1303000000, 1800), (1319900000, 1320700000, 1800)]";
    let script = r#"import time; fn main() {
        for zone in ZONES { for (from, to, step) in RANGES { for second in range(from, to, step) {
            let ms = second * 1000;
            print("${time.iso(ms, zone)} ${time.format(ms, "%a %j %V %Z", zone)} ${time.date(ms).to_unix_ms(zone)}");
        } } }
    }"#;
    let python = r#"
from datetime import datetime, timezone
from zoneinfo import ZoneInfo
for zone in map(ZoneInfo, ZONES):
    for steps in RANGES:
        for second in range(*steps):
            shown = datetime.fromtimestamp(second, zone)
            read = datetime.fromtimestamp(second, timezone.utc).replace(tzinfo=zone)
            print(shown.isoformat(timespec="milliseconds"), f"{shown:%a %j %V %Z}", int(read.timestamp()) * 1000)
"#;
    let [script, python] = [script, python].map(|text| text.replace("ZONES", zones).replace("RANGES", ranges));
    assert_same_output(&script, &python);
}

#[test]
fn the_local_zone_follows_tz() {
    let folder = Folder::with("a.kl", r#"import time; fn main() { print(time.iso(0, "local")); }"#);
    for (zone, shown) in
        [("Asia/Tokyo", "1970-01-01T09:00:00.000+09:00\n"), ("XXX3", "1969-12-31T21:00:00.000-03:00\n")]
    {
        assert_eq!(finish(folder.command(&["a.kl"]).env("TZ", zone)).stdout, shown);
    }
}

/// The lengths cross the block sizes, at which padding and the treatment of a key change.
#[test]
fn hashes_agree_with_hashlib() {
    let script = r#"import crypto; fn main() {
        for length in 0..300 {
            let data = bytes.of(List.generate(length, fn(index) { index * 7 % 256 }));
            let hashes = [crypto.sha1(data), crypto.sha256(data), crypto.sha512(data), crypto.hmac_sha256(data, data + data)];
            print(hashes.map(fn(hash) { hash.to_hex() }).join(" "));
        }
    }"#;
    let python = r#"
import hashlib, hmac
for length in range(300):
    data = bytes(index * 7 % 256 for index in range(length))
    hashes = [hashlib.sha1(data), hashlib.sha256(data), hashlib.sha512(data), hmac.new(data, data + data, "sha256")]
    print(*(each.hexdigest() for each in hashes))
"#;
    assert_same_output(script, python);
}

#[test]
fn random_bytes_follow_a_seed_and_only_a_seed() {
    let folder = Folder::with("a.kl", "import crypto; fn main() { print((crypto.random_bytes(11), crypto.uuid())); }");
    let seeded = |seed| folder.vm(&["--seed", seed, "a.kl"]);
    assert_eq!(seeded("1"), seeded("1"));
    assert_ne!(seeded("1"), seeded("2"));
    assert_ne!(folder.vm(&["a.kl"]), folder.vm(&["a.kl"]));
}

#[test]
fn sleep_until_follows_the_virtual_clock() {
    let script = r#"import time; pausable fn main() {
        time.sleep_until(time.parse("2100-01-01 09:30").unwrap());
        print(time.format(time.unix_ms(), "%F %T"));
    }"#;
    assert_eq!(Folder::with("a.kl", script).vm(&["--seed", "1", "a.kl"]).stdout, "2100-01-01 09:30:00\n");
}
