"""Python's HTTP server on loopback, for the tests of the client. Arguments: [CERTIFICATE KEY [CLIENT_AUTHORITY]].

It prints its port, and then how each TLS connection that asked for /farewell ended.
"""

import contextlib
import gzip
import ssl
import sys
import zlib
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

# The upper-case name stands for a server that leaves out the zlib wrapper.
PACKERS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": gzip.compress,
    "x-gzip": gzip.compress,
    "deflate": zlib.compress,
    "DEFLATE": lambda body: zlib.compress(body)[2:-4],
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def head(self, status: int, headers: list[tuple[str, str]]) -> None:
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()

    def answer(self, status: int, body: bytes, *headers: tuple[str, str]) -> None:
        self.head(status, [("Content-Length", str(len(body))), *headers])
        self.wfile.write(body)

    def report_ending(self) -> None:
        self.close_connection = True
        self.connection.suppress_ragged_eofs = False
        try:
            self.connection.recv(1)
            print("close_notify", flush=True)
        except OSError as error:
            print(error, flush=True)

    def send_zeros(self, mebibytes: int) -> None:
        self.head(200, [("Content-Length", str(mebibytes << 20))])
        for _ in range(mebibytes):
            self.wfile.write(bytes(1 << 20))

    def send_feed(self) -> None:
        """Sends one long line of a gzip stream, and nothing more until the client leaves."""
        packer = zlib.compressobj(wbits=31)
        self.head(200, [("Content-Encoding", "gzip")])
        self.wfile.write(packer.compress(b"z" * 70_000 + b"\n") + packer.flush(zlib.Z_SYNC_FLUSH))
        self.close_connection = True
        with contextlib.suppress(OSError):
            self.rfile.read(1)

    def read_pieces(self, length: int) -> Iterator[bytes]:
        while piece := self.rfile.read(min(length, 1 << 20)):
            length -= len(piece)
            yield piece

    def read_body(self) -> Iterator[bytes]:
        if self.headers["Transfer-Encoding"] != "chunked":
            yield from self.read_pieces(int(self.headers["Content-Length"]))
            return
        while length := int(self.rfile.readline(), 16):
            yield from self.read_pieces(length)
            self.rfile.readline()
        self.rfile.readline()

    def do_PUT(self) -> None:
        self.answer(200, str(sum(map(len, self.read_body()))).encode())

    def do_GET(self) -> None:
        if self.path == "/port":
            self.answer(200, str(self.client_address[1]).encode(), ("X-Twice", "a"), ("X-Twice", "b"))
        elif self.path == "/moved":
            self.answer(302, b"", ("Location", "/chunks"))
        elif self.path == "/chunks":
            self.head(200, [("Transfer-Encoding", "chunked")])
            self.wfile.write(b"3\r\nin \r\n6\r\nchunks\r\n0\r\n\r\n")
        elif self.path.startswith("/gzip/") and "gzip" in self.headers["Accept-Encoding"]:
            self.answer(200, gzip.compress(b"z" * int(self.path[6:]), 1), ("Content-Encoding", "gzip"))
        elif self.path.startswith("/packed/"):
            body, lines = b"plain", unquote(self.path[8:]).split("/")
            for coding in ",".join(lines).split(","):
                body = PACKERS.get(coding.strip(), bytes)(body)
            self.answer(200, body, *[("Content-Encoding", line) for line in lines])
        elif self.path.startswith("/mebibytes/"):
            self.send_zeros(int(self.path[11:]))
        elif self.path == "/feed":
            self.send_feed()
        elif self.path == "/folded":
            self.answer(200, b"", ("X-Folded", "a\r\n\t b"))
        elif self.path.startswith("/farewell"):
            self.answer(200, b"", ("Connection", self.path[10:]))
            self.report_ending()
        elif self.path in ("/until-closed", "/until-cut", "/short"):
            self.head(200, [("Content-Length", "100")] if self.path == "/short" else [])
            self.wfile.write(b"the end")
            self.close_connection = True
            if self.path == "/until-closed" and isinstance(self.connection, ssl.SSLSocket):
                with contextlib.suppress(OSError):
                    self.connection.unwrap()
        else:
            self.answer(404, b"")

    def do_POST(self) -> None:
        self.answer(201, b"".join(self.read_body()))


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if sys.argv[1:]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(sys.argv[1], sys.argv[2])
        context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        if sys.argv[3:]:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(sys.argv[3])
        server.socket = context.wrap_socket(server.socket, server_side=True)
    print(server.server_address[1], flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
