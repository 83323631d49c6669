"""Moves a file of any size as a stream, with the commands of kl/transfer.kl.

The server sends a file whose name ends in `.gz` with the content coding `gzip`.
"""

import gzip
import shutil
import sys
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BufferedIOBase
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

PIECE = 1 << 18
OPENER = build_opener(ProxyHandler({}))


def save(source: BufferedIOBase, path: str) -> None:
    with open(path, "wb") as file:
        shutil.copyfileobj(source, file, PIECE)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def upstream_url(self) -> str | None:
        return sys.argv[3] + self.path.removeprefix("/proxy") if self.path.startswith("/proxy/") else None

    def exactly(self, count: int) -> Iterator[bytes]:
        while count > 0 and (piece := self.rfile.read(min(count, PIECE))):
            count -= len(piece)
            yield piece

    def body(self) -> Iterator[bytes]:
        if "content-length" in self.headers:
            yield from self.exactly(int(self.headers["content-length"]))
            return
        while size := int(self.rfile.readline(), 16):
            yield from self.exactly(size)
            self.rfile.readline()
        self.rfile.readline()

    def send_head(self, length: int) -> None:
        self.send_response_only(200)
        self.send_header("content-length", str(length))
        if self.path.endswith(".gz"):
            self.send_header("content-encoding", "gzip")
        self.end_headers()

    def do_GET(self) -> None:
        if url := self.upstream_url():
            with OPENER.open(url) as response:
                self.send_head(response.length)
                shutil.copyfileobj(response, self.wfile, PIECE)
            return
        path = Path(sys.argv[2], Path(self.path).name)
        with path.open("rb") as file:
            self.send_head(path.stat().st_size)
            shutil.copyfileobj(file, self.wfile, PIECE)

    def do_PUT(self) -> None:
        if url := self.upstream_url():
            OPENER.open(Request(url, self.body(), method="PUT")).close()
        else:
            with Path(sys.argv[2], "received").open("wb") as file:
                file.writelines(self.body())
        self.send_head(0)


def main() -> None:
    match sys.argv[1:]:
        case ["download", url, path]:
            with OPENER.open(url) as response:
                is_compressed = response.headers["content-encoding"] == "gzip"
                save(gzip.GzipFile(fileobj=response) if is_compressed else response, path)
        case ["upload", url, path]:
            with open(path, "rb") as file:
                OPENER.open(Request(url, iter(lambda: file.read(PIECE), b""), method="PUT")).close()
        case ["gunzip", source, path]:
            with gzip.open(source) as compressed:
                save(compressed, path)
        case ["serve", *_]:
            server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
            print(server.server_port, flush=True)
            server.serve_forever()
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
