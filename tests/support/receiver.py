"""A webhook receiver on loopback, and a network that goes nowhere."""

import json
import socket
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from foldwise.infra.network import Network
from tests.support.api import ok
from tests.support.servers import wait_until

HANG = "hang"


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes
    at: float

    @property
    def event(self):
        return json.loads(self.body)

    @property
    def id(self):
        return self.headers["webhook-id"]


class Receiver(ThreadingHTTPServer):
    """Answers 204, once it has used up the `replies` for a path: each a status, (status, headers), or HANG."""

    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.received, self.replies, self.closing = [], defaultdict(list), threading.Event()
        self.on_arrival = lambda received: None
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def subscribe(self, api, path="/", replies=(), **request):
        self.replies[path] += replies
        return ok(api.post("/v1/webhooks", json={"url": self.url + path, **request}), 201)

    def at(self, path="/", count=1):
        """Waits for that many requests to a path."""
        wait_until(lambda: sum(one.path == path for one in self.received) >= count, what=f"{count} at {path}")
        return [one for one in self.received if one.path == path]

    def about(self, evaluation):
        return wait_until(
            lambda: [one for one in self.received if one.event["data"]["id"] == evaluation["id"]], what="an event"
        )

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers["content-length"])
        if len(body := self.rfile.read(length)) < length:
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        replies = self.server.replies[self.path]
        reply = replies.pop(0) if replies else 204
        received = Received(self.path, headers, body, time.time())
        self.server.on_arrival(received)
        self.server.received.append(received)
        if reply == HANG:
            self.server.closing.wait(120)
            return
        status, extra = reply if isinstance(reply, tuple) else (reply, {})
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in extra.items():
                self.send_header(name, value)
            self.end_headers()

    def log_message(self, *_):
        """Quiet."""


class FakeNetwork:
    """Names resolve from `names`, and requests end in `requests`. No socket is opened."""

    def __init__(self):
        self.names, self.requests, self.answer = {}, [], lambda request: httpx.Response(204)
        self.network = Network(self._resolve, lambda: httpx.MockTransport(self._take))

    async def _resolve(self, host):
        if host not in self.names:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        found = self.names[host]
        return found() if callable(found) else found

    def _take(self, request):
        self.requests.append(request)
        return self.answer(request)
