"""Paimon publishes no REST server, so this one answers the calls that finding and reading a table make."""

import contextlib
import http.server
import json
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

#: The HTTP status for each bearer token. Any other gets 401.
LOGINS = {"Bearer abc": 200, "Bearer no-grants": 403}


def rest_options(uri: str, token: str = "abc") -> dict[str, str]:
    options = {"metastore": "REST", "uri": uri, "warehouse": "lake", "token.provider": "bear", "token": token}
    return {f"fluss.lake.paimon.{name}": value for name, value in options.items()}


@contextlib.contextmanager
def rest_catalog(
    folder: Path, copy: str = "", storage_token: Mapping[str, str] | None = None
) -> Iterator[str]:
    """The URL of a catalog that has the one table in `folder`, or its `copy`, which `storage_token` opens."""
    stored = json.loads((folder / "schema/schema-0").read_text())
    table = f"/v1/lake/databases/{folder.parent.stem}/tables/{folder.name}"
    defaults = {"prefix": "lake", "data-token.enabled": json.dumps(bool(storage_token))}
    answers = {
        "/v1/config": {"defaults": defaults, "overrides": {}},
        table: {
            "id": "1",
            "name": folder.name,
            "path": copy or str(folder),
            "isExternal": not storage_token,
            "schemaId": 0,
            "schema": {key: stored[key] for key in ("fields", "partitionKeys", "primaryKeys", "options")},
        },
        f"{table}/token": {"token": storage_token, "expiresAtMillis": int(time.time() + 7200) * 1000},
    }

    class Catalog(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            answer = answers.get(self.path.split("?")[0])
            status = LOGINS.get(self.headers["Authorization"], 401) if answer else 404
            body = json.dumps(answer if status == 200 else {"code": status, "message": "refused"}).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Catalog) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
