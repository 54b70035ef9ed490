"""Stands in front of the real servers and edits their answers, for faults and what only Fluss 1.0 does."""

import contextlib
import socket
import socketserver
import struct
import threading
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from servers.faults import Faults

#: A protobuf message: for each field number, its integers or undecoded bytes.
Message = dict[int, list[Any]]
#: Takes a request and a function that asks the real server, and returns the response.
Hook = Callable[[Message, Callable[[], Message]], Message]

VERSIONS, TABLE_INFO, PARTITIONS, METADATA, FETCH, OFFSETS = 1000, 1007, 1009, 1012, 1015, 1021
KV_SNAPSHOTS, KV_FILES, TOKEN, LAKE_SNAPSHOT, LEASE = 1023, 1024, 1025, 1032, 1056
UNSUPPORTED_VERSION, REQUEST_TIMED_OUT = 2, 25


class Refusal(Exception):
    """Raised by a hook, or by the real server, to answer with an error."""

    def __init__(self, code: int, message: bytes = b"refused by the proxy") -> None:
        self.response: Message = {1: [code], 2: [message]}


def decode(data: bytes) -> Message:
    """Fluss's messages hold only varints and length-delimited fields."""
    message: Message = defaultdict(list)
    position = 0

    def varint() -> int:
        nonlocal position
        value, shift = 0, 0
        while True:
            value, position, shift = value | (data[position] & 0x7F) << shift, position + 1, shift + 7
            if data[position - 1] < 0x80:
                return value

    while position < len(data):
        tag, value = varint(), varint()
        message[tag >> 3].append(data[position : position + value] if tag & 7 else value)
        position += value if tag & 7 else 0
    return message


def encode(message: Message) -> bytes:
    def varint(value: int) -> bytes:
        value %= 2**64
        return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)

    def field(number: int, value: int | bytes | Message) -> bytes:
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        data = value if isinstance(value, bytes) else encode(value)
        return varint(number << 3 | 2) + varint(len(data)) + data

    return b"".join(field(number, value) for number, values in message.items() for value in values)


def inside(message: Message, *path: int) -> list[Message]:
    """The messages at a path of field numbers, decoded in place so that they can be edited."""
    messages = [message]
    for number in path:
        for outer in messages:
            outer[number] = [decode(value) if isinstance(value, bytes) else value for value in outer[number]]
        messages = [inner for outer in messages for inner in outer[number]]
    return messages


class Proxy(contextlib.ExitStack):
    """Every server that the cluster names is replaced by a loopback port of the proxy."""

    def __init__(self, address: str, faults: Faults | None = None) -> None:
        super().__init__()
        self._faults = faults or Faults(0)
        self.hooks: dict[int, Hook] = {}
        #: The API key of each request so far.
        self.calls: list[int] = []
        #: The oldest and newest version of each call that differ from the real server's, which has only 0.
        self.versions: dict[int, tuple[int, int]] = {}
        #: The version in which each call was last made.
        self.asked_in: dict[int, int] = {}
        self._ports: dict[int, int] = {}
        self._lock = threading.Lock()
        self.address = f"127.0.0.1:{self._port_for(int(address.split(':')[1]))}"
        self.uri = f"fluss://{self.address}"

    def _port_for(self, real_port: int) -> int:
        relay = self._relay

        class Handler(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                with (
                    contextlib.suppress(OSError, EOFError),
                    socket.create_connection(("127.0.0.1", real_port)) as real,
                ):
                    while True:
                        relay(self.request, real)

        with self._lock:
            if real_port not in self._ports:
                server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
                server.daemon_threads = True
                server.socket.listen(128)
                self.callback(server.server_close)
                self.callback(server.shutdown)
                threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
                self._ports[real_port] = server.server_address[1]
            return self._ports[real_port]

    def _relay(self, client: socket.socket, real: socket.socket) -> None:
        frame = _read_frame(client)
        (key, version), request_id, request = struct.unpack(">hh", frame[:4]), frame[4:8], decode(frame[8:])
        self.calls.append(key)
        self.asked_in[key] = version
        oldest, newest = self.versions.get(key, (0, 0))

        def ask() -> Message:
            real.sendall(_framed(struct.pack(">hh", key, 0) + request_id + encode(request)))
            reply = _read_frame(real)
            response = decode(reply[5:])
            if reply[0]:
                raise Refusal(response[1][0], b"".join(response[2]))
            for node in inside(response, 1) + inside(response, 2) if key == METADATA else []:
                node[3] = [self._port_for(node[3][0])]
            for api in inside(response, 1) if key == VERSIONS else []:
                api[2], api[3] = ([bound] for bound in self.versions.get(api[1][0], (0, 0)))
            return response

        try:
            if not oldest <= version <= newest:
                raise Refusal(UNSUPPORTED_VERSION)
            kind, response = b"\0", self.hooks[key](request, ask) if key in self.hooks else ask()
        except Refusal as refusal:
            kind, response = b"\1", refusal.response
        timed_out = b"\1" + request_id + encode(Refusal(REQUEST_TIMED_OUT).response)
        self._faults.deliver(client, _framed(kind + request_id + encode(response)), _framed(timed_out))


def _read_frame(connection: socket.socket) -> bytes:
    length = connection.recv(4, socket.MSG_WAITALL)
    if len(length) < 4:
        raise EOFError
    frame = connection.recv(int.from_bytes(length), socket.MSG_WAITALL)
    if len(frame) < int.from_bytes(length):
        raise EOFError
    return frame


def _framed(frame: bytes) -> bytes:
    return len(frame).to_bytes(4) + frame
