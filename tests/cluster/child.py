"""A child process that answers JSON requests, one a line, and ends when its input does."""

import datetime
import decimal
import json
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

REPLY_SECONDS = 300


class ChildError(Exception):
    """A request failed inside the child, or the child is gone."""


def _as_json(value: object) -> str:
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal):
        return str(value)
    raise TypeError(f"no Fluss type takes {value!r}")


class Child:
    def __init__(self, command: Sequence[str | Path], log: Path) -> None:
        self._log = log
        self._lock = threading.Lock()
        with log.open("w") as stderr:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, encoding="utf-8"
            )

    def call(self, command: str, **arguments: object) -> Any:
        """Sends one request and returns its result. A child that does not answer in time is killed."""
        assert self.process.stdin and self.process.stdout
        watchdog = threading.Timer(REPLY_SECONDS, self.process.kill)
        with self._lock:
            watchdog.start()
            try:
                request = json.dumps({"command": command, **arguments}, default=_as_json)
                print(request, file=self.process.stdin, flush=True)
                line = self.process.stdout.readline()
            finally:
                watchdog.cancel()
        if not line:
            raise ChildError(f"no answer to `{command}`:\n{self._log.read_text()[-4000:]}")
        reply = json.loads(line)
        if "error" in reply:
            raise ChildError(reply["error"])
        return reply["result"]

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()
