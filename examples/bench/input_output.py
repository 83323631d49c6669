#!/usr/bin/env python3
"""Measures the memory of an idle connection to an echo server, and reading a large file by lines beside Python.

It needs Linux and what compare.py needs for timing. The HTTP server is measured by `compare.py serve`.

    input_output.py --vm target/release/vm [--connections 10000] [--megabytes 1024] [--runs 5]
"""

import argparse
import re
import resource
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from compare import HERE, measure


def resident_bytes(process: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) * 1024


def echo_once(client: socket.socket) -> socket.socket:
    line = b"a line to echo\n"
    client.sendall(line)
    if client.recv(len(line), socket.MSG_WAITALL) != line:
        sys.exit("The echo differs.")
    return client


def bytes_per_connection(vm: list[str], count: int) -> float:
    """The growth of the server's resident memory, without the kernel's buffers. Each connection has been used."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with subprocess.Popen([*vm, HERE / "kl" / "echo.kl"], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            address = ("127.0.0.1", int(server.stdout.readline()))
            clients = [echo_once(socket.create_connection(address))]
            before = resident_bytes(server.pid)
            clients += [echo_once(socket.create_connection(address)) for _ in range(count)]
            for client in clients:
                echo_once(client)
            return (resident_bytes(server.pid) - before) / count
        finally:
            server.kill()


def compare_lines(vm: list[str], megabytes: int, runs: int) -> str:
    block = "".join("x" * (n * 37 % 120) + "\n" for n in range(1200)).encode()
    with tempfile.NamedTemporaryFile() as file:
        file.writelines(block for _ in range((megabytes << 20) // len(block)))
        file.flush()
        kl = [*vm, str(HERE / "kl" / "lines.kl"), file.name]
        python = [sys.executable, str(HERE / "peers" / "python" / "lines.py"), file.name]
        results = measure({"kl": kl, "Python": python}, runs)
    each = "; ".join(f"{name} {result.seconds:.2f} s, {result.megabytes:.0f} MB" for name, result in results.items())
    return f"{each}; kl / Python {results['kl'].seconds / results['Python'].seconds:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--vm", required=True, type=shlex.split, help="the kl command, with any options")
    parser.add_argument("--connections", type=int, default=10_000)
    parser.add_argument("--megabytes", type=int, default=1024)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    print(f"{args.connections:,} idle connections: {bytes_per_connection(args.vm, args.connections):.0f} bytes each")
    print(f"{args.megabytes:,} MB by lines: {compare_lines(args.vm, args.megabytes, args.runs)}")


if __name__ == "__main__":
    main()
