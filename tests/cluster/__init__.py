"""A real Fluss cluster with a Paimon lake, for the tests, the demo and the benchmark."""

import contextlib
import functools
import itertools
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

from .jvm import CLIENT_JARS, SERVER_JARS, SOURCES, start_jvm
from .table import Row, Table

__all__ = ["COMPACTED", "Cluster", "Row", "Table"]

#: Table properties under which every tiering round ends in a full compaction.
COMPACTED = {
    "table.datalake.auto-compaction": "true",
    "paimon.commit.force-compact": "true",
    "paimon.compaction.max-size-amplification-percent": "0",
    "paimon.num-sorted-run.compaction-trigger": "2",
}


class Cluster(contextlib.ExitStack):
    """Servers in one JVM and the Java client in another, on free loopback ports."""

    def __init__(
        self,
        tablets: int = 1,
        settings: Mapping[str, str] | None = None,
        client_main: str = "Client",
        client_sources: Sequence[Path] = (),
        client_settings: Mapping[str, str] | None = None,
        *,
        lake: bool = True,
        killable_tablet: bool = False,
    ) -> None:
        """With `killable_tablet` there is one more tablet server, in a JVM of its own."""
        super().__init__()
        self._has_lake = lake
        self._numbers = itertools.count()
        with contextlib.ExitStack() as started:
            self.home = Path(started.enter_context(tempfile.TemporaryDirectory(prefix="fluss-")))
            self.warehouse = self.home / "warehouse"
            self.servers = start_jvm("Servers", [SOURCES / "server"], SERVER_JARS, self.home)
            started.callback(self.servers.close)
            sources = [SOURCES / "client", *client_sources]
            self.client = start_jvm(client_main, sources, CLIENT_JARS, self.home)
            started.callback(self.client.close)
            self._start(tablets, settings or {})
            self._jvms, self._killable_id = [self.servers], tablets
            started.callback(self._kill_tablet)
            if killable_tablet:
                self.kill_and_restart_tablet()
            client = {"bootstrap.servers": self.address, **(client_settings or {})}
            self.client.call(
                "connect", settings=client, tablets=tablets + killable_tablet, warehouse=str(self.warehouse)
            )
            self.push(started.pop_all())

    def __enter__(self) -> Self:
        return self

    def _start(self, tablets: int, settings: Mapping[str, str]) -> None:
        defaults = {
            "bind.listeners": "FLUSS://127.0.0.1:0",
            "remote.data.dir": str(self.home / "remote"),
            "datalake.format": "paimon",
            "datalake.paimon.metastore": "filesystem",
            "datalake.paimon.warehouse": str(self.warehouse),
            "kv.snapshot.interval": "30d",
        }
        if not self._has_lake:
            defaults = {name: value for name, value in defaults.items() if not name.startswith("datalake.")}
        #: The coordinator's address on each listener.
        self.addresses: dict[str, str] = self.servers.call(
            "start", home=str(self.home), settings={**defaults, **settings}
        )
        self.address = self.addresses["FLUSS"]
        self.uri = f"fluss://{self.address}"
        for tablet in range(tablets):
            self.servers.call("start_tablet", id=tablet)

    def _kill_tablet(self) -> None:
        while len(self._jvms) > 1:
            self._jvms.pop().close()

    def kill_and_restart_tablet(self) -> None:
        self._kill_tablet()
        (self.home / "killable").mkdir(exist_ok=True)
        self._jvms.append(start_jvm("Servers", [SOURCES / "server"], SERVER_JARS, self.home / "killable"))
        self._jvms[-1].call(
            "join", home=str(self.home), settings=self.servers.call("settings"), id=self._killable_id
        )

    @contextlib.contextmanager
    def without(self, tablet: int | None) -> Iterator[None]:
        """Stops a tablet server, or the coordinator for `None`, and starts it again on the same ports."""
        server = "coordinator" if tablet is None else "tablet"
        self.servers.call(f"stop_{server}", id=tablet)
        try:
            yield
        finally:
            self.servers.call(f"start_{server}", id=tablet)

    def create(
        self,
        columns: Mapping[str, str],
        *,
        key: Sequence[str] = (),
        partitioned_by: Sequence[str] = (),
        buckets: int = 1,
        bucket_key: Sequence[str] = (),
        lake: bool = True,
        system_columns: bool = True,
        properties: Mapping[str, str] | None = None,
        name: str | None = None,
    ) -> Table:
        """Creates a table. Without `system_columns` its lake table is shaped as Fluss 1.0's."""
        database, table_name = (name or f"db.t{next(self._numbers)}").split(".")
        table = Table(self.client, self._jvms, database, table_name, dict(columns), key)
        create = functools.partial(
            table.call,
            "create",
            columns=columns,
            key=key,
            partitioned_by=partitioned_by,
            buckets=buckets,
            bucket_key=bucket_key,
            properties={"table.datalake.enabled": str(lake).lower(), **(properties or {})},
        )
        # A 0.9.1 coordinator misses a table whose ZooKeeper node is filled before its watcher has seen
        # it empty. No bucket of that table, or of a partition of it, ever gets a leader.
        while not self.servers.call("learns_of_table", id=create()):
            table.call("drop")
        table.call("prepare", system_columns=system_columns)
        return table

    def lake_folder(self, table: Table) -> Path:
        return self.warehouse / f"{table.database}.db" / table.table
