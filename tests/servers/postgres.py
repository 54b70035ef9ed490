"""A PostgreSQL server on a free loopback port."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import PROGRAMS, WITH_PARENT, free_port

PASSWORD = "tiger-Lily7"
#: PostgreSQL refuses to run as root. In a user namespace it is another user, with the same files.
NOT_ROOT = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []


@dataclass
class Postgres:
    address: str

    @property
    def uri(self) -> str:
        return f"postgresql://tester:{PASSWORD}@{self.address}/postgres?sslmode=disable&gssencmode=disable"

    def run(self, sql: str) -> str:
        command: list[str | Path] = [PROGRAMS / "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, self.uri]
        return subprocess.check_output(command, text=True).strip()


@contextlib.contextmanager
def postgres() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory(prefix="postgres-") as home:
        data, secret, port = Path(home, "data"), Path(home, "password"), str(free_port())
        secret.write_text(PASSWORD)
        setup = ["--username=tester", f"--pwfile={secret}", "--auth=password", "--no-sync", "--encoding=UTF8"]
        subprocess.run([*NOT_ROOT, PROGRAMS / "initdb", *setup, data], stdout=subprocess.DEVNULL, check=True)
        settings = ["-h", "127.0.0.1", "-p", port, "-k", "", "-F", "-N", "300"]
        command = [*NOT_ROOT, *WITH_PARENT, str(PROGRAMS / "postgres"), "-D", str(data), *settings]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
            try:
                while subprocess.call([PROGRAMS / "pg_isready", "-q", "-h", "127.0.0.1", "-p", port]):
                    if server.poll() is not None:
                        raise RuntimeError(f"PostgreSQL did not start: {command}")
                    time.sleep(0.05)
                yield Postgres(f"127.0.0.1:{port}")
            finally:
                server.send_signal(signal.SIGQUIT)
