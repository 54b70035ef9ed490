"""What a bad network or an overloaded store does to answers, and a proxy that does it to S3's."""

import contextlib
import http.client
import http.server
import random
import socket
import struct
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

PASSING = ["reset", "cut", "slow", "refuse"]


class Faults:
    """Strikes about one answer in `one_in` with one of `kinds`, which may also hold "freeze"."""

    def __init__(self, seed: int, one_in: int = 6) -> None:
        self.kinds: Sequence[str] = ()
        self.struck: Counter[str] = Counter()
        #: Seconds added to every answer.
        self.latency = 0.0
        self._random, self._one_in = random.Random(seed), one_in

    def deliver(self, client: socket.socket, answer: bytes, refusal: bytes) -> None:
        """Sends `answer`, or some of it, or `refusal`. Raises EOFError if the connection is to end."""
        is_struck = self.kinds and self._random.randrange(self._one_in) == 0
        kind, middle = (
            self._random.choice(self.kinds) if is_struck else "none",
            self._random.randrange(len(answer)),
        )
        self.struck[kind] += 1
        time.sleep(self.latency)
        if kind in ("none", "refuse"):
            return client.sendall(answer if kind == "none" else refusal)
        client.sendall(answer[:middle])
        if kind == "slow":
            time.sleep(0.03)
            return client.sendall(answer[middle:])
        if kind == "freeze":
            client.recv(1)
        if kind == "reset":
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            client.close()
        raise EOFError


_SLOW_DOWN = b"HTTP/1.1 503 Slow Down\r\nContent-Length: 0\r\n\r\n"


@contextlib.contextmanager
def s3_proxy(endpoint: str, faults: Faults) -> Iterator[str]:
    """Gives the endpoint to use instead."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            self.real = http.client.HTTPConnection(urlsplit(endpoint).netloc)
            with contextlib.suppress(OSError, EOFError), contextlib.closing(self.real):
                super().handle()

        def relay(self) -> None:
            self.real.request(self.command, self.path, headers=dict(self.headers))
            response = self.real.getresponse()
            body, headers = response.read(), dict(response.getheaders())
            if headers.pop("Transfer-Encoding", None):
                headers["Content-Length"] = str(len(body))
            head = f"HTTP/1.1 {response.status} {response.reason}\r\n"
            head += "".join(f"{name}: {value}\r\n" for name, value in headers.items())
            faults.deliver(self.connection, f"{head}\r\n".encode() + body, _SLOW_DOWN)

        do_GET = do_HEAD = relay

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket.listen(128)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
