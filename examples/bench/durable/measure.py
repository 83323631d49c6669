#!/usr/bin/env python3
"""Measures durable runs beside the limit of their disk, taking turns, and prints a Markdown table.

The limit is the rate of one-row SQLite commits, with a write-ahead log and `synchronous=FULL`, in the same folder. Each
figure is the median of the runs, and each ratio is the median of the ratios within one run.

    measure.py --vm target/release/vm [--folder .] [--runs 5]
"""

import argparse
import os
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

SCRIPT = Path(__file__).resolve().parent / "steps.kl"
STEPS = 5000
SMALL_MAP = 10
RESUMES = 9


def commits_per_second(path: Path) -> float:
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript("pragma journal_mode = wal; pragma synchronous = full; create table t (n); insert into t values (0)")
        start = time.perf_counter()
        for step in range(STEPS):
            db.execute("update t set n = ?", (step + 1,))
        return STEPS / (time.perf_counter() - start)


def run_steps(vm: str, store: Path, sizes: tuple[int, int, int], stops: bool = False) -> float:
    command = [vm, "--durable", str(store), str(SCRIPT), *map(str, sizes)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, env={"STOP": "1"} if stops else {})
    assert done.returncode == (9 if stops else 0), done.stderr
    return float(done.stdout)


def resume_ms(vm: str, store: Path) -> float:
    """Times a resume to the end of the program, on fresh copies of the store."""
    times = []
    for _ in range(RESUMES):
        copy = shutil.copytree(store, store.with_name("copy"))
        os.sync()
        start = time.perf_counter()
        subprocess.run([vm, "durable", "resume", str(copy)], capture_output=True, check=True, env={})
        times.append((time.perf_counter() - start) * 1000)
        shutil.rmtree(copy)
    return statistics.median(times)


def kilobytes(store: Path) -> float:
    return sum(file.stat().st_size for file in store.iterdir()) / 1000


def measure_once(vm: str, folder: Path) -> dict[str, tuple[float, float]]:
    """Returns each figure with the one that it is compared to."""
    limit = commits_per_second(folder / "limit.db")
    one = run_steps(vm, folder / "one", (1, STEPS, SMALL_MAP))
    many = run_steps(vm, folder / "many", (1000, 200, SMALL_MAP))
    large = run_steps(vm, folder / "large", (1, STEPS, 1_000_000))
    young, old = folder / "young", folder / "old"
    run_steps(vm, young, (1, 100, SMALL_MAP), stops=True)
    run_steps(vm, old, (1, 100_000, SMALL_MAP), stops=True)
    return {
        "one task, steps a second | the limit": (one, limit),
        "1,000 tasks, steps a second | the limit": (many, limit),
        "one task with a million entries, steps a second | a small map": (large, one),
        "resuming after 100,000 steps, ms | after 100": (resume_ms(vm, old), resume_ms(vm, young)),
        "the store after 100,000 steps, kB | after 100": (kilobytes(old), kilobytes(young)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--vm", required=True)
    parser.add_argument("--folder", default=".", help="a folder on the disk to measure")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    runs = []
    for _ in range(options.runs):
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            runs.append(measure_once(str(Path(options.vm).resolve()), Path(folder)))
    print("| Measure | Compared to | Figure | That other | Ratio |\n|---|---|--:|--:|--:|")
    for name in runs[0]:
        pairs = [run[name] for run in runs]
        figure, other = (statistics.median(side) for side in zip(*pairs, strict=True))
        ratio = statistics.median(own / theirs for own, theirs in pairs)
        print(f"| {name} | {figure:,.1f} | {other:,.1f} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
