"""A MinIO server on a free loopback port, with one bucket."""

import contextlib
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pyarrow import fs

from . import PROGRAMS, WITH_PARENT, free_port

ACCESS_KEY, SECRET_KEY, REGION, BUCKET = "tester", "tiger-Lily7", "us-east-1", "data"


@dataclass
class Minio:
    endpoint: str
    client: fs.S3FileSystem

    def upload(self, folder: Path, to: str) -> None:
        for file in filter(Path.is_file, folder.rglob("*")):
            with self.client.open_output_stream(f"{BUCKET}/{to}/{file.relative_to(folder)}") as stream:
                stream.write(file.read_bytes())


@contextlib.contextmanager
def minio(region: str = REGION) -> Iterator[Minio]:
    with tempfile.TemporaryDirectory(prefix="minio-") as home:
        port = free_port()
        Path(home, BUCKET).mkdir()
        settings = {"ROOT_USER": ACCESS_KEY, "ROOT_PASSWORD": SECRET_KEY, "UPDATE": "off", "BROWSER": "off"}
        settings["SITE_REGION"] = region
        environment = {**os.environ, **{f"MINIO_{name}": value for name, value in settings.items()}}
        options = ["--quiet", "--address", f"127.0.0.1:{port}", "--certs-dir", f"{home}/.certs"]
        command = [*WITH_PARENT, str(PROGRAMS / "minio"), "server", *options, home]
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
            try:
                while True:
                    with socket.socket() as probe:
                        if probe.connect_ex(("127.0.0.1", port)) == 0:
                            break
                    if server.poll() is not None:
                        raise RuntimeError(f"MinIO did not start: {command}")
                    time.sleep(0.05)
                endpoint = f"http://127.0.0.1:{port}"
                client = fs.S3FileSystem(
                    access_key=ACCESS_KEY, secret_key=SECRET_KEY, region=region, endpoint_override=endpoint
                )
                # The client retries until the server is ready.
                client.get_file_info(BUCKET)
                yield Minio(endpoint, client)
            finally:
                server.kill()
