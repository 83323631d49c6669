#!/usr/bin/env python3
"""Runs the same workloads on kl and on its peers, taking turns, and prints a Markdown table of times and ratios.

A time is the median wall time of the whole process: start-up and compilation count. Memory is peak resident size.
Every answer must equal Go's. A peer that is not on PATH is left out, and the table says so.

kl runs at its defaults. Each peer also runs at other settings, and its cell adds the best of those if that beats its
default. "kl / Go" is against Go's default, and "kl / fastest peer" against the best setting of any peer.

    apt-get install luajit time wrk
    micromamba create -y -p ~/peers -c conda-forge go-nocgo erlang 'openjdk>=21' && PATH=~/peers/bin:$PATH
    compare.py --vm target/release/vm [--peers go,tokio] [--runs 5] [--instructions] [WORKLOAD ...]
"""
import argparse
import os
import re
import shlex
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import instructions

HERE = Path(__file__).resolve().parent
CACHE = Path.home() / ".cache" / "kl-bench"
NO_SUCH_WORKLOAD = 64


class Workload(NamedTuple):
    program: str
    size: int
    peer_program: str = ""


class Result(NamedTuple):
    seconds: float
    megabytes: float


WORKLOADS = {
    "hello": Workload("hello", 0),
    "sleepers_10k": Workload("sleepers", 10_000),
    "sleepers_1m": Workload("sleepers", 1_000_000),
    "skynet": Workload("skynet", 1_000_000),
    "ring": Workload("ring", 5_000_000),
    "queue": Workload("queue", 8_000_000),
    "yield": Workload("yield", 5_000_000),
    "deep": Workload("deep", 5_000_000),
    "generator": Workload("generator", 10_000_000),
    "parallel": Workload("parallel", 1000),
    "fib": Workload("fib", 40),
    "woven_fib": Workload("woven_fib", 40, "fib"),
    "nbody": Workload("nbody", 3_000_000),
    "trees": Workload("trees", 1000),
    "words": Workload("words", 10_000_000),
    "orders": Workload("orders", 3_000_000),
    "select": Workload("select", 3_000_000),
    "sorting": Workload("sorting", 1_000_000),
}

# name: (folder under peers/, build command, run command); both run in a copy of that folder.
PEERS = {
    "go": ("go", "go build -o peers .", "{dir}/peers"),
    "tokio": ("tokio", "cargo build --release --quiet --target-dir target", "{dir}/target/release/peers"),
    "java": ("java", "javac Peers.java", "java -cp {dir} Peers"),
    "erlang": ("erlang", "erlc peers.erl", "erl -noshell +P 4000000 -pa {dir} -run peers main"),
    "luajit": ("lua", "luajit -v", "luajit {dir}/peers.lua"),
}

ONE_CARRIER = "-Djdk.virtualThreadScheduler.parallelism=1"

# The settings that are tried beside a peer's default. NAME=VALUE goes in the environment, and an option after the program.
SETTINGS = {
    "go": {"one thread": "GOMAXPROCS=1"},
    "tokio": {"one worker": "TOKIO_WORKER_THREADS=1", "one thread": "--current-thread"},
    "java": {"one thread": ONE_CARRIER, "serial GC": "-XX:+UseSerialGC", "one thread, serial GC": f"{ONE_CARRIER} -XX:+UseSerialGC"},
    "erlang": {"one thread": "+S 1"},
}


def is_variable(word: str) -> bool:
    return re.match(r"[A-Z_]+=", word) is not None


def with_setting(command: list[str], setting: str) -> list[str]:
    words = setting.split()
    return [*filter(is_variable, words), command[0], *(word for word in words if not is_variable(word)), *command[1:]]


def split_variables(command: list[str]) -> tuple[list[str], dict[str, str]]:
    """The words and the environment of a command that may start with NAME=VALUE. Starting `env` would add to its time."""
    variables = list(takewhile(is_variable, command))
    return command[len(variables) :], os.environ | dict(word.split("=", 1) for word in variables)


def build(name: str) -> list[str] | None:
    folder, build_command, run_command = PEERS[name]
    shutil.copytree(HERE / "peers" / folder, CACHE / folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    subprocess.run(["chmod", "-R", "u+w", CACHE / folder], check=True)
    built = subprocess.run(build_command, shell=True, cwd=CACHE / folder, check=False, capture_output=True, text=True)
    if built.returncode:
        print(f"Left out {name}: {built.stderr.strip().splitlines()[-1]}\n")
        return None
    return shlex.split(run_command.format(dir=CACHE / folder))


def first_run(command: list[str]) -> tuple[str, float] | None:
    """The answer and the peak megabytes, or None where the peer has no such workload."""
    words, environment = split_variables(command)
    with tempfile.NamedTemporaryFile("r") as log:
        run = subprocess.run(["/usr/bin/time", "-f%M", "-o", log.name, *words], env=environment, check=False, capture_output=True, text=True)
        if run.returncode == NO_SUCH_WORKLOAD:
            return None
        if run.returncode:
            sys.exit(f"{shlex.join(command)} failed:\n{run.stderr}")
        return run.stdout.strip(), int(log.read()) / 1024


def measure(commands: dict[str, list[str]], runs: int) -> dict[str, Result]:
    firsts = {name: first for name, command in commands.items() if (first := first_run(command))}
    answers = {name: answer for name, (answer, _) in firsts.items()}
    if len(set(answers.values())) > 1:
        sys.exit(f"The answers differ: {answers}")
    times: dict[str, list[float]] = {name: [] for name in firsts}
    for _ in range(runs):
        for name in firsts:
            words, environment = split_variables(commands[name])
            start = time.perf_counter()
            subprocess.run(words, env=environment, stdout=subprocess.DEVNULL, check=True)
            times[name].append(time.perf_counter() - start)
    return {name: Result(statistics.median(times[name]), firsts[name][1]) for name in firsts}


def requests_per_second(command: list[str]) -> float:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*command, str(port)]) as server:
        try:
            time.sleep(0.5)
            load = ["wrk", "-t1", "-c256", "-d3s", f"http://127.0.0.1:{port}/"]
            report = subprocess.run(load, capture_output=True, text=True, check=True).stdout
        finally:
            server.kill()
    if "Non-2xx" in report or "Socket errors" in report:
        sys.exit(f"{shlex.join(command)} dropped requests:\n{report}")
    return float(re.findall(r"Requests/sec:\s*([\d.]+)", report)[0])


def with_settings(commands: dict[str, list[str]]) -> dict[str, list[str]]:
    """Adds a command named "PEER, SETTING" for each further setting of a peer."""
    return commands | {
        f"{name}, {label}": with_setting(command, setting)
        for name, command in commands.items()
        for label, setting in SETTINGS.get(name, {}).items()
    }


def cell(name: str, results: dict[str, Result]) -> str:
    if not (default := results.get(name)):
        return ""
    text = f"{default.seconds:.3f} s, {default.megabytes:.0f} MB"
    others = [(results[f"{name}, {label}"].seconds, label) for label in SETTINGS.get(name, {})]
    seconds, label = min(others, default=(default.seconds, ""))
    return f"{text}; {seconds:.3f} s with {label}" if seconds < default.seconds else text


def row(title: str, columns: list[str], results: dict[str, Result]) -> list[str]:
    cells = [title, *(cell(name, results) for name in columns)]
    if kl := results.pop("kl", None):
        best = min(results, key=lambda name: results[name].seconds)
        cells += [f"{kl.seconds / results['go'].seconds:.2f}", f"{kl.seconds / results[best].seconds:.2f} ({best})"]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=[*WORKLOADS, "serve"], help=" ".join([*WORKLOADS, "serve"]))
    parser.add_argument("--vm", help="the kl command, with any options; without it only the peers run")
    parser.add_argument("--peers", default=",".join(PEERS), help="Go always runs")
    parser.add_argument("--also", action="append", default=[], metavar="NAME=COMMAND", help="one more peer")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--instructions", action="store_true", help="also count those of kl and Go, with perf or else valgrind")
    args = parser.parse_args()
    if args.instructions and not args.vm:
        parser.error("--instructions needs --vm")

    wanted = dict.fromkeys(["go", *args.peers.split(",")])
    peers = {name: command for name in wanted if (command := build(name))}
    peers |= {name: shlex.split(command) for name, command in (also.split("=", 1) for also in args.also)}
    if "go" not in peers:
        sys.exit("Go is the baseline and must be on PATH: see --help.")

    def commands(work: Workload) -> dict[str, list[str]]:
        kl = {"kl": [*shlex.split(args.vm), str(HERE / "kl" / f"{work.program}.kl")]} if args.vm else {}
        return kl | {name: [*command, work.peer_program or work.program] for name, command in peers.items()}

    columns = ["kl"] * bool(args.vm) + list(peers)
    header = ["workload", *columns] + ["kl / Go", "kl / fastest peer"] * bool(args.vm)
    if args.instructions:
        header += instructions.columns()
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for title in args.workloads:
        if title != "serve":
            work = WORKLOADS[title]
            sized = {name: [*command, str(work.size)] for name, command in commands(work).items()}
            cells = row(title, columns, measure(with_settings(sized), args.runs))
            if args.instructions:
                cells += instructions.cells(sized["kl"], sized["go"])
            print(f"| {' | '.join(cells)} |", flush=True)
    if "serve" in args.workloads:
        servers = {name: command for name, command in commands(Workload("serve", 0)).items() if name in ("kl", "go")}
        rounds = [{name: requests_per_second(command) for name, command in servers.items()} for _ in range(args.runs)]
        rates = {name: statistics.median(each[name] for each in rounds) for name in servers}
        print("\nserve, requests a second: " + ", ".join(f"{name} {rate:,.0f}" for name, rate in rates.items()))


if __name__ == "__main__":
    main()
