"""Paimon publishes no REST server, so this one answers the two calls that finding a table makes."""

import contextlib
import http.server
import json
import threading
from collections.abc import Iterator
from pathlib import Path


def rest_options(uri: str) -> dict[str, str]:
    options = {"metastore": "REST", "uri": uri, "warehouse": "lake", "token.provider": "bear", "token": "abc"}
    return {f"fluss.lake.paimon.{name}": value for name, value in options.items()}


@contextlib.contextmanager
def rest_catalog(folder: Path) -> Iterator[str]:
    """The URL of a catalog that has the one table in `folder`."""
    stored = json.loads((folder / "schema/schema-0").read_text())
    answers = {
        "/v1/config": {"defaults": {"prefix": "lake"}, "overrides": {}},
        f"/v1/lake/databases/{folder.parent.stem}/tables/{folder.name}": {
            "id": "1",
            "name": folder.name,
            "path": str(folder),
            "isExternal": True,
            "schemaId": 0,
            "schema": {key: stored[key] for key in ("fields", "partitionKeys", "primaryKeys", "options")},
        },
    }

    class Catalog(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            is_allowed = self.headers["Authorization"] == "Bearer abc"
            answer = answers.get(self.path.split("?")[0]) if is_allowed else None
            body = json.dumps(answer).encode()
            self.send_response(200 if answer else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Catalog) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
