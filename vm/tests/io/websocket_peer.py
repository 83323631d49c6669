"""The `websockets` package as a server or a client on loopback, for the tests of WebSocket.

`serve [CERTIFICATE KEY]` prints its port, and then what each client of /report sent and how it closed.
`connect URL [AUTHORITY]` exercises an echo server, and prints what it finds.
"""

import asyncio
import contextlib
import ssl
import sys

from websockets.asyncio.client import connect
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

LIMIT = 16 << 20


def admit(connection: ServerConnection, request: Request) -> Response | None:
    if request.path == "/private" and request.headers.get("Authorization") != "Bearer token":
        return connection.respond(401, "no\n")
    return None


async def answer(connection: ServerConnection) -> None:
    path = connection.request.path
    with contextlib.suppress(ConnectionClosed):
        if path == "/fragments":
            await connection.send(["in ", "three ", "parts"])
            await connection.close(4001, "done")
        elif path == "/ping":
            await (await connection.ping())
            await connection.send("answered")
        elif path == "/too-large":
            await connection.send([bytes(LIMIT), b"more"])
        elif path == "/abort":
            await connection.recv()
            connection.transport.abort()
        elif path == "/report":
            print([len(message) async for message in connection], flush=True)
        else:
            async for message in connection:
                await connection.send(message)
    if path in ("/report", "/too-large"):
        await connection.wait_closed()
        print(connection.close_code, flush=True)


async def run_server(files: list[str]) -> None:
    context = None
    if files:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*files)
    async with serve(answer, "127.0.0.1", 0, ssl=context, process_request=admit, max_size=None) as server:
        print(server.sockets[0].getsockname()[1], flush=True)
        await server.serve_forever()


async def run_client(url: str, authority: list[str]) -> None:
    context = ssl.create_default_context(cafile=authority[0]) if authority else None
    options = {"ssl": context, "max_size": None, "proxy": None}
    async with connect(url, **options) as connection:
        for message in ["", "héllo", bytes(range(256)), "x" * 70_000, bytes(LIMIT)]:
            await connection.send(message)
            assert await connection.recv() == message
        await connection.send(["in ", "parts"])
        await (await connection.ping())
        print(await connection.recv())
    print(connection.close_code)
    for last in ["leave", "throw", [bytes(LIMIT), b"more"]]:
        async with connect(url, **options) as connection:
            with contextlib.suppress(ConnectionClosed):
                await connection.send(last)
            await connection.wait_closed()
            print(connection.close_code)


if __name__ == "__main__":
    asyncio.run(run_server(sys.argv[2:]) if sys.argv[1] == "serve" else run_client(sys.argv[2], sys.argv[3:]))
