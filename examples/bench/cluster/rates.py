#!/usr/bin/env python3
"""Measures the module `cluster` beside a plain Rust program on async-nats, taking turns, and prints Markdown tables.

Each measurement has a fresh nats-server on the loopback interface. Each figure is the median of the runs, and each ratio
is the median of the ratios within one run. The peer runs on both of tokio's runtimes.

    rates.py --vm target/release/vm [--runs 5] [--only WORD]
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

HOME = Path(__file__).resolve().parent
WAITING_JOBS = 6400


@dataclass(frozen=True)
class Role:
    name: str
    count: int = 0
    at_once: int = 1


@dataclass(frozen=True)
class Workload:
    title: str
    timed: Role
    beside: tuple[Role, ...] = ()
    before: Role | None = None


WORKLOADS = [
    Workload("messages published", Role("publish", 2_000_000)),
    Workload("messages published, and received by another process", Role("publish_paced", 1_000_000), (Role("listen"),)),
    Workload("calls, one at a time", Role("call", 10_000), (Role("answer"),)),
    Workload("calls, 64 at a time", Role("call", 200_000, 64), (Role("answer"),)),
    Workload("jobs put, one at a time", Role("put", 15_000)),
    Workload("jobs put, 64 at a time", Role("put", 100_000, 64)),
    Workload("jobs done, 16 at a time", Role("work", 60_000, 16), before=Role("put", 60_000, 64)),
    Workload("jobs done, 256 at a time", Role("work", 60_000, 256), before=Role("put", 60_000, 64)),
]


@contextmanager
def running(command: list[str]) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def server() -> Iterator[str]:
    """Gives the address of a fresh server."""
    program = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "nats-server is not installed"
    with tempfile.TemporaryDirectory() as folder:
        options = ["-a", "127.0.0.1", "-p", "-1", "-js", "-sd", folder, "--ports_file_dir", folder, "-l", f"{folder}/log"]
        with running([program, *options]) as process:
            while not (found := [file for file in Path(folder).glob("*.ports") if file.stat().st_size]):
                assert process.poll() is None, "the server has not started"
                time.sleep(0.01)
            yield json.loads(found[0].read_text())["nats"][0]


def rate(program: list[str], workload: Workload) -> float:
    with server() as address, ExitStack() as others:

        def command(role: Role) -> list[str]:
            return [*program, address, role.name, str(role.count), str(role.at_once)]

        if workload.before:
            subprocess.run(command(workload.before), stdout=subprocess.DEVNULL, check=True)
        for role in workload.beside:
            output = others.enter_context(running(command(role))).stdout
            assert output and output.readline() == "ready\n"
        time.sleep(0.1)
        return float(subprocess.run(command(workload.timed), stdout=subprocess.PIPE, check=True, timeout=120).stdout)


def row(title: str, programs: list[tuple[list[str], Workload]], runs: int) -> str:
    """The first program is compared to each of the others."""
    rates = [[rate(*program) for program in programs] for _ in range(runs)]
    medians = [f"{statistics.median(side):,.0f}" for side in zip(*rates, strict=True)]
    ratios = [f"{statistics.median(run[0] / run[other] for run in rates):.2f}" for other in range(1, len(programs))]
    return f"| {' | '.join([title, *medians, *ratios])} |"


def build_peer() -> str:
    target = Path(os.environ.get("CARGO_TARGET_DIR", HOME / "target"))
    subprocess.run(["cargo", "build", "--quiet", "--release", "--manifest-path", HOME / "Cargo.toml"], check=True)
    return str(target / "release" / "cluster-peer")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--vm", required=True)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", default="", help="a part of the titles of the rows to measure")
    options = parser.parse_args()
    kl, peer = [options.vm, str(HOME / "roles.kl")], build_peer()
    programs = [kl, [peer], ["env", "THREADS=1", peer]]

    print("| A second | kl | Rust | Rust, one thread | kl / Rust | kl / one thread |\n|---|--:|--:|--:|--:|--:|")
    for workload in WORKLOADS:
        if options.only in workload.title:
            print(row(workload.title, [(program, workload) for program in programs], options.runs), flush=True)

    title = "jobs that wait 20 ms, 16 at a time in each process"
    if options.only in title:
        timed = Role("put_and_see_done", WAITING_JOBS, 64)
        sides = [(kl, Workload(title, timed, (Role("wait", at_once=16),) * workers)) for workers in (4, 1)]
        print("\n| A second | Four processes | One | Ratio |\n|---|--:|--:|--:|")
        print(row(title, sides, options.runs))


if __name__ == "__main__":
    main()
