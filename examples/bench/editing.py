#!/usr/bin/env python3
"""Times `vm lsp` in files of 5,000 lines, beside gopls if that is given: editing.py VM [GOPLS]

Each request follows an edit at once, so no answer comes from an analysis that was made before it. The exception is the
prepared rename, which follows `prepareRename`, as it does in an editor.
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

LINES = 5000
ROUNDS = 11
EXAMPLES = ["job_runner", "key_value_server", "api_client", "backup", "log_summary", "chat", "order", "supervisor"]

KL_UNIT = """struct S# { id: int, name: string }
pausable fn f#(inbox: Mailbox<int>, n: int) -> int {
    var index = [:];
    for j in 0..n {
        let item = S#(id: inbox.get(), name: "item ${j}");
        if item.id % 2 == 0 {
            index[item.name] = item.id;
        }
    }
    index.len()
}
"""
GO_UNIT = """type S# struct { id int; name string }
func f#(inbox chan int, n int) int {
    index := map[string]int{}
    for j := 0; j < n; j++ {
        item := S#{id: <-inbox, name: fmt.Sprint("item ", j)}
        if item.id%2 == 0 {
            index[item.name] = item.id
        }
    }
    return len(index)
}
"""
# The edits go to `@`. The requests are about `point` and `total` on the line before.
KL_END = """struct Point { total: int }
fn edited(point: Point) {
    print(point.total);
    @
}
"""
GO_END = """type Point struct { total int }
func edited(point Point) {
    print(point.total)
    @
}
"""


def repeated(unit: str) -> str:
    return "".join(unit.replace("#", str(number)) for number in range(LINES // unit.count("\n")))


def copies_of_examples() -> str:
    """Returns real programs in one file, each with a suffix on the names of its items."""
    imports: set[str] = set()
    parts: list[str] = []
    while sum(part.count("\n") for part in parts) < LINES:
        text = (Path(__file__).parents[1] / f"{EXAMPLES[len(parts) % len(EXAMPLES)]}.kl").read_text()
        imports.update(re.findall(r"^import .*\n", text, re.MULTILINE))
        text = re.sub(r"^import .*\n", "", text, flags=re.MULTILINE)
        types = re.findall(r"^(?:pub )?(?:struct|enum|const|type) (\w+)", text, re.MULTILINE)
        functions = re.findall(r"^(?:pub )?(?:pausable |gen )?fn (\w+)", text, re.MULTILINE)
        text = re.sub(rf"\b({'|'.join(types)})\b", rf"\1_{len(parts)}", text)
        parts.append(re.sub(rf"(?<![^.]\.)\b({'|'.join(functions)})(?=[(<]|\) \?\?)", rf"\1_{len(parts)}", text))
    return "".join(sorted(imports)) + "".join(parts)


class Server:
    def __init__(self, command: list[str], file: Path, text: str) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=file.parent)
        self.uri, self.count = file.as_uri(), 0
        self.line = text[: text.rindex("@")].count("\n")
        text = "".join(text.rsplit("@", 1))
        file.write_text(text)
        self.request("initialize", {"rootUri": file.parent.as_uri(), "capabilities": {}})
        self.send({"method": "initialized", "params": {}})
        opened = {"uri": self.uri, "languageId": file.suffix[1:], "version": 0, "text": text}
        self.send({"method": "textDocument/didOpen", "params": {"textDocument": opened}})

    def send(self, message: dict[str, Any]) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def receive(self) -> Any:
        assert self.process.stdout
        headers = dict(line.decode().split(": ") for line in iter(self.process.stdout.readline, b"\r\n"))
        return json.loads(self.process.stdout.read(int(headers["Content-Length"])))

    def request(self, method: str, params: dict[str, Any]) -> Any:
        self.count += 1
        self.send({"id": self.count, "method": method, "params": params})
        while "method" in (message := self.receive()):
            pass
        assert "error" not in message, message
        return message["result"]

    def edit(self, line: str) -> None:
        self.count += 1
        whole = {"start": {"line": self.line, "character": 0}, "end": {"line": self.line + 1, "character": 0}}
        change = {"range": whole, "text": f"    {line}\n"}
        document = {"uri": self.uri, "version": self.count}
        self.send({"method": "textDocument/didChange", "params": {"textDocument": document, "contentChanges": [change]}})

    def diagnostics(self) -> Any:
        while (params := self.receive().get("params", {})).get("version") != self.count:
            pass
        return params["diagnostics"]

    def ask(self, method: str) -> Any:
        return self.request(f"textDocument/{method}", {
            "textDocument": {"uri": self.uri},
            "position": {"line": self.line - 1, "character": len("    print(point.")},
            "range": {"start": {"line": 0, "character": 0}, "end": {"line": self.line, "character": 0}},
            "context": {"includeDeclaration": True, "triggerKind": 1, "isRetrigger": False},
            "options": {"tabSize": 4, "insertSpaces": True},
            "newName": "renamed",
        })

    def measure(self, method: str, is_half_typed: bool) -> list[float]:
        times = []
        for _ in range(ROUNDS):
            # The work that the last edit left, such as diagnostics, is done by then.
            time.sleep(0.4)
            start = time.perf_counter()
            self.edit(f"print({self.count} + point." if is_half_typed else f"print({self.count})  ;")
            if method == "diagnostics":
                assert any(found["severity"] == 1 for found in self.diagnostics()) == is_half_typed
            elif method == "prepared rename":
                assert self.ask("prepareRename")
                start = time.perf_counter()
                assert self.ask("rename")
            else:
                assert self.ask(method), method
            times.append((time.perf_counter() - start) * 1000)
        return times


def main() -> None:
    vm = [str(Path(sys.argv[1]).resolve()), "lsp"]
    subjects = {"examples": (vm, "a.kl", copies_of_examples() + KL_END), "loops": (vm, "a.kl", repeated(KL_UNIT) + KL_END)}
    if len(sys.argv) > 2:
        subjects["loops in Go"] = ([sys.argv[2]], "a.go", 'package a\nimport "fmt"\n' + repeated(GO_UNIT) + GO_END)
    half_typed = ["diagnostics", "completion", "hover", "signatureHelp", "inlayHint"]
    sound = ["diagnostics", "definition", "references", "rename", "prepared rename"]
    sound += ["documentSymbol", "inlayHint", "formatting"]
    rows = [(method, True) for method in half_typed] + [(method, False) for method in sound]
    print(f"{'median (worst) of ' + str(ROUNDS) + ', in ms':28}" + "".join(f"{name:>16}" for name in subjects))
    with tempfile.TemporaryDirectory() as folder:
        servers = []
        for name, (command, file, text) in subjects.items():
            Path(folder, name).mkdir()
            Path(folder, name, "go.mod").write_text("module a\n")
            servers.append(Server(command, Path(folder, name, file), text))
        for method, is_half_typed in rows:
            cells = []
            for server in servers:
                # gopls has no hints unless they are asked for, and does not publish diagnostics that are as before.
                if server.uri.endswith(".go") and (method == "inlayHint" or method == "diagnostics" and not is_half_typed):
                    continue
                times = server.measure(method, is_half_typed)
                cells.append(f"{statistics.median(times):.0f} ({max(times):.0f})".rjust(16))
            print(f"{method + (', half typed' if is_half_typed else ''):28}{''.join(cells)}", flush=True)
        for server in servers:
            server.process.kill()


main()
