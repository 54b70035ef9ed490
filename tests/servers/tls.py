"""A certificate for the loopback address, and TLS in front of a plain server."""

import asyncio
import contextlib
import ssl
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path


def make_certificates(folder: Path) -> Path:
    """Writes `server.pem` and `server.key`, and returns the certificate of the authority that signed them."""
    request = ["openssl", "req", "-x509", "-nodes", "-days", "1", "-newkey", "rsa:2048"]
    authority = ["-subj", "/CN=authority", "-keyout", "authority.key", "-out", "authority.pem"]
    server = ["-subj", "/CN=server", "-keyout", "server.key", "-out", "server.pem"]
    server += ["-CA", "authority.pem", "-CAkey", "authority.key"]
    server += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    for arguments in (authority, server):
        subprocess.run([*request, *arguments], cwd=folder, check=True, capture_output=True)
    return folder / "authority.pem"


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(sink):
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()


@contextlib.contextmanager
def tls_front(plain_url: str, folder: Path) -> Iterator[str]:
    """The `https` URL of the loopback server at `plain_url`, with the certificate in `folder`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, requests = await asyncio.open_connection("127.0.0.1", int(plain_url.rsplit(":")[-1]))
        await asyncio.gather(_copy(reader, requests), _copy(answers, writer))

    with asyncio.Runner() as runner:
        server, done = runner.run(asyncio.start_server(serve, "127.0.0.1", 0, ssl=context)), asyncio.Event()
        thread = threading.Thread(target=runner.get_loop().run_until_complete, args=[done.wait()])
        thread.start()
        try:
            yield f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            runner.get_loop().call_soon_threadsafe(done.set)
            thread.join()
            server.close()
