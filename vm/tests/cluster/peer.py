"""The package nats-py beside a kl script, using only the subjects and headers that docs/cluster.md gives.

`peer.py URL` puts jobs, serves calls, makes calls and reads what is published. It prints what it finds.
"""

import asyncio
import json
import sys
from functools import partial

import nats
from nats.aio.msg import Msg


async def shout(client: nats.NATS, request: Msg) -> None:
    text = json.loads(request.data)["text"]
    if text:
        await request.respond(json.dumps({"text": text.upper()}).encode())
    else:
        headers = {"Nats-Service-Error": "nothing to shout", "Nats-Service-Error-Code": "400"}
        await client.publish(request.reply, b"", headers=headers)


async def main(url: str) -> None:
    client = await nats.connect(url)
    jetstream = client.jetstream()
    results = await client.subscribe("results.>")
    await client.subscribe("shout", queue="q", cb=partial(shout, client))
    await client.flush()

    await jetstream.publish("kl.jobs.images.resize", b'{"id": 1, "url": "caf\\u00e9"}', headers={"Nats-Msg-Id": "first"})
    repeat = await jetstream.publish("kl.jobs.images.resize", b"{}", headers={"Nats-Msg-Id": "from-kl"})
    print(repeat.duplicate)
    for unfit in [b"not JSON", b"\xff\xfe", b"", b"x" * client.max_payload]:
        await jetstream.publish("kl.jobs.images.resize", unfit)
    await jetstream.publish("kl.jobs.images.resize", b'\xef\xbb\xbf{"id": 2,\r\n\t"url": ""}')
    for _ in range(3):
        message = await results.next_msg(timeout=60)
        print(message.subject, json.loads(message.data))

    print(json.loads((await client.request("divide", b"[12, 4]", timeout=60)).data))
    refusal = await client.request("divide", b"[1, 0]", timeout=60)
    print(sorted((refusal.headers or {}).items()), json.loads(refusal.data))
    await client.publish("end", b"null")
    await client.drain()


asyncio.run(main(sys.argv[1]))
