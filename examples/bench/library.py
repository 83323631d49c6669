#!/usr/bin/env python3
"""Measures the library beside Python and openssl, taking turns, and prints a Markdown table.

A time is the median wall time of the whole job, and memory is the peak resident size of the program under test. Both
sides must give the same answer, and every transfer must deliver its file unchanged. The other end of a transfer is curl
or Python's server, on loopback. At full scale it needs 5 GB in TMPDIR, and it needs Linux, curl, openssl and GNU time.

    library.py --vm target/release/vm [--scale 1] [--runs 3] [JOB ...]
"""

import argparse
import csv
import filecmp
import gzip
import random
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from compare import HERE, Result, first_run, measure

MEGABYTE = 1 << 20
CURL = ["curl", "--silent", "--show-error", "--fail", "--noproxy", "*"]


class Server(NamedTuple):
    url: str
    process: int

    def peak_megabytes(self) -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process}/status").read_text())[0]) / 1024


@contextmanager
def serving(command: list[str]) -> Iterator[Server]:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            yield Server(f"http://127.0.0.1:{int(server.stdout.readline())}", server.pid)
        finally:
            server.kill()


def write_text(path: Path, megabytes: float) -> Path:
    """Writes numbered blocks of words, which compress about as well as a log does."""
    choices = random.Random(1).choices
    words = ["".join(choices("abcdefghijklmnop", k=7)) + " " for _ in range(256)]
    block = "".join(choices(words, k=MEGABYTE // 8 - 1)).encode()
    with path.open("wb") as file:
        file.writelines(b"%7d\n" % number + block for number in range(max(1, round(megabytes))))
    return path


class Bench:
    """The jobs, and the files that they share. A file is made when a job first needs it."""

    def __init__(self, vm: list[str], folder: Path, scale: float, runs: int) -> None:
        self.vm = vm
        self.folder = folder
        self.scale = scale
        self.runs = runs
        self.received = folder / "received"

    @cached_property
    def large(self) -> Path:
        return write_text(self.folder / "large", 2048 * self.scale)

    @cached_property
    def compressed(self) -> Path:
        with self.large.open("rb") as source, gzip.open(self.folder / "large.gz", "wb", compresslevel=1) as file:
            shutil.copyfileobj(source, file, MEGABYTE)
        return self.folder / "large.gz"

    @cached_property
    def table(self) -> Path:
        with (self.folder / "sales.csv").open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["id", "customer", "quantity", "price", "note"])
            for n in range(round(1_000_000 * self.scale)):
                note = "" if n % 4 else f'by "express", box {n % 97}'
                writer.writerow([n, f"customer-{n % 1000}", n % 12 + 1, n * 37 % 10_000 / 100, note])
        return self.folder / "sales.csv"

    def commands(self, program: str, *arguments: str) -> dict[str, list[str]]:
        return {
            "kl": [*self.vm, str(HERE / "kl" / f"{program}.kl"), *arguments],
            "Python": [sys.executable, str(HERE / "peers" / "python" / f"{program}.py"), *arguments],
        }

    def sales(self, mode: str) -> dict[str, Result]:
        return measure(self.commands("sales", mode, str(self.table)), self.runs)

    def inserts(self) -> dict[str, Result]:
        return measure(self.commands("inserts", str(round(100_000 * self.scale))), self.runs)

    def sha256(self) -> dict[str, Result]:
        path = write_text(self.folder / "hashed", 1024 * self.scale)
        openssl = ["openssl", "dgst", "-sha256", "-r", str(path)]
        results = measure({"kl": self.commands("sha256", str(path))["kl"], "openssl": openssl}, self.runs)
        path.unlink()
        return results

    def transfer(self, run: Callable[[list[str], str], Result], needs_gzip: bool = False) -> dict[str, Result]:
        """Passes `run` each side's program in turn, and the URL of Python's server. It must deliver the large file."""
        original = self.large
        if needs_gzip:
            assert self.compressed.exists()
        programs = self.commands("transfer")
        results: dict[str, list[Result]] = {name: [] for name in programs}
        with serving([*programs["Python"], "serve", str(self.folder)]) as origin:
            for _ in range(self.runs):
                for name, program in programs.items():
                    results[name].append(run(program, origin.url))
                    filecmp.clear_cache()
                    if not filecmp.cmp(original, self.received, shallow=False):
                        sys.exit(f"{name} has delivered a different file.")
                    self.received.unlink()
        return {
            name: Result(statistics.median(one.seconds for one in each), max(one.megabytes for one in each))
            for name, each in results.items()
        }

    def as_client(self, *arguments: str) -> dict[str, Result]:
        """Measures a command of the transfer programs. `{origin}` and `{folder}` in its arguments are filled in."""

        def run(program: list[str], origin: str) -> Result:
            return timed([*program, *(argument.format(origin=origin, folder=self.folder) for argument in arguments)])

        return self.transfer(run, needs_gzip=any(argument.endswith(".gz") for argument in arguments))

    def as_server(self, path: str, is_upload: bool = False) -> dict[str, Result]:
        """Measures a new server while curl makes one request of it."""

        def run(program: list[str], origin: str) -> Result:
            file = ["--upload-file", str(self.large)] if is_upload else ["--output", str(self.received)]
            with serving([*program, "serve", str(self.folder), origin]) as server:
                return Result(timed([*CURL, *file, server.url + path]).seconds, server.peak_megabytes())

        return self.transfer(run)


def timed(command: list[str]) -> Result:
    start = time.perf_counter()
    outcome = first_run(command)
    assert outcome
    return Result(time.perf_counter() - start, outcome[1])


JOBS: dict[str, Callable[[Bench], dict[str, Result]]] = {
    "download_client": lambda bench: bench.as_client("download", "{origin}/large", "{folder}/received"),
    "download_server": partial(Bench.as_server, path="/large"),
    "upload_client": lambda bench: bench.as_client("upload", "{origin}/received", "{folder}/large"),
    "upload_server": partial(Bench.as_server, path="/received", is_upload=True),
    "proxy_download": partial(Bench.as_server, path="/proxy/large"),
    "proxy_upload": partial(Bench.as_server, path="/proxy/received", is_upload=True),
    "gunzip_file": lambda bench: bench.as_client("gunzip", "{folder}/large.gz", "{folder}/received"),
    "gunzip_download": lambda bench: bench.as_client("download", "{origin}/large.gz", "{folder}/received"),
    "csv_decode": partial(Bench.sales, mode="decode"),
    "csv_open": partial(Bench.sales, mode="open"),
    "sha256": Bench.sha256,
    "inserts": Bench.inserts,
}


def row(job: str, results: dict[str, Result]) -> str:
    (_, kl), (name, peer) = results.items()
    cells = [f"{result.seconds:.3f} s, {result.megabytes:.0f} MB" for result in (kl, peer)]
    return f"| {job} | {cells[0]} | {name} {cells[1]} | {kl.seconds / peer.seconds:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=" ".join(JOBS))
    parser.add_argument("--vm", required=True, type=shlex.split, help="the kl command, with any options")
    parser.add_argument("--scale", type=float, default=1, help="1 is 2 GB moved, a million rows, 1 GB hashed, 100,000 inserts")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(sorted(unknown))}")
    print("| job | kl | peer | time, kl / peer |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.vm, Path(folder), args.scale, args.runs)
        for job in args.jobs:
            print(row(job, JOBS[job](bench)), flush=True)


if __name__ == "__main__":
    main()
