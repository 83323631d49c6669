"""Python's HTTP server on loopback, for the tests of the client. It prints its port. Arguments: [CERTIFICATE KEY]."""

import gzip
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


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
        elif self.path in ("/until-closed", "/short"):
            self.head(200, [("Content-Length", "100")] if self.path == "/short" else [])
            self.wfile.write(b"the end")
            self.close_connection = True
        else:
            self.answer(404, b"")

    def do_POST(self) -> None:
        self.answer(201, self.rfile.read(int(self.headers["Content-Length"])))


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if sys.argv[1:]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(sys.argv[1], sys.argv[2])
        server.socket = context.wrap_socket(server.socket, server_side=True)
    print(server.server_address[1], flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()
