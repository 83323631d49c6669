"""Counts the instructions that a command runs outside the kernel. Unlike a time, a count does not depend on the load.

The count comes from `perf stat` where the machine has counters, and otherwise from valgrind, which takes some twenty
times as long and runs one thread at a time. Threads that spin or tick meanwhile add to its count.
"""
import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

Command = Sequence[str | Path]


def with_perf(command: Command, log: Path) -> int | None:
    """Returns None if the machine has no counters, or does not let this user read them."""
    run = subprocess.run(["perf", "stat", "-x,", "-e", "instructions:u", "-o", log, "--", *command], check=False, capture_output=True)
    # A processor with two kinds of core has a line for each.
    counts = [] if run.returncode else re.findall(r"^(\d+),.*instructions", log.read_text(), re.MULTILINE)
    return sum(map(int, counts)) or None


def with_valgrind(command: Command, log: Path) -> int:
    # The JIT replaces pages of code, and Go's preemption by signals crashes valgrind.
    options = ["--tool=cachegrind", "--cache-sim=no", "--smc-check=all", "--fair-sched=try", f"--cachegrind-out-file={log}"]
    subprocess.run(["valgrind", *options, *command], env=os.environ | {"GODEBUG": "asyncpreemptoff=1"}, check=True, capture_output=True)
    return int(re.findall(r"^summary: (\d+)", log.read_text(errors="replace"), re.MULTILINE)[0])


@functools.cache
def counter() -> str:
    """The name of the tool that counts on this machine."""
    with tempfile.TemporaryDirectory() as scratch:
        if shutil.which("perf") and with_perf(["true"], Path(scratch, "log")):
            return "perf"
    if not shutil.which("valgrind"):
        sys.exit("Counting instructions needs perf and the processor's counters, or else valgrind.")
    return "valgrind"


def count(command: Command) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "log")
        return (with_perf if counter() == "perf" else with_valgrind)(command, log) or sys.exit(f"{command} failed")


def columns() -> list[str]:
    return [f"kl, instructions ({counter()})", "Go, instructions", "kl / Go, instructions"]


def cells(kl: Command, go: Command) -> list[str]:
    ours, theirs = count(kl), count(go)
    return [f"{ours / 1e6:,.1f} M", f"{theirs / 1e6:,.1f} M", f"{ours / theirs:.2f}"]
