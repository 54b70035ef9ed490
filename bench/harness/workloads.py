"""The tables of the benchmark, and who reads each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cluster import COMPACTED, Cluster, Table
from hosts import LIBRARY
from hosts.c_abi import Host
from hosts.java_hosts import PLUGIN

VALUES = {
    **dict.fromkeys(["a", "b", "c"], "BIGINT"),
    **dict.fromkeys(["x", "y"], "DOUBLE"),
    **dict.fromkeys(["category", "text"], "STRING"),
}
#: They read every Fluss workload.
JAVA_DOORS = ["laketail_java", "laketail_plugin"]
LAKE_PEERS = ["paimon", "duckdb", "java", "parquet_floor"]


@dataclass
class Workload:
    name: str
    peers: list[str]
    #: What every reader is sent.
    request: dict[str, Any] = field(repr=False)
    #: How many times more than usual it is timed, for one that is over in a moment.
    repeats: int = 1

    def lake_only(self) -> dict[str, Any]:
        """The same request without its tail."""
        lake = [range_ for range_ in self.request["ranges"] if "lake.split" in range_]
        return {**self.request, "ranges": [{**range_, "fluss.range_type": "LAKE"} for range_ in lake]}


class Workloads:
    """Writes each table just before it is read, so that its files are in the page cache."""

    def __init__(self, cluster: Cluster, rows: int, seed: int) -> None:
        self._cluster, self._rows, self._host = cluster, rows, Host()
        self._seeds = iter(range(seed * 1000, (seed + 1) * 1000))

    def groups(self) -> dict[str, Iterator[Workload]]:
        return {
            "log": self._log(),
            "uncompacted": self._uncompacted(),
            "compacted": self._compacted(),
            "kv": self._kv(),
            "string-key": self._string_key(),
            "small": self._small(),
        }

    def _planned(self, name: str, table: Table, columns: str, peers: list[str]) -> Workload:
        plan = self._host.plan(self._cluster.uri, f"SELECT {columns} FROM {table.name}")
        segments = self._cluster.home.glob(f"tablet-0/{table.database}/{table.table}-*/log-0/*.log")
        # Peers read one span of the log, which the planner may have cut.
        logs = [range_ for range_ in plan.ranges if "fluss.log_start_offset" in range_]
        request = {
            "address": self._cluster.address,
            "database": table.database,
            "table": table.table,
            "columns": plan.schema.names,
            "ranges": plan.ranges,
            "start": int(logs[0]["fluss.log_start_offset"]),
            "stop": int(logs[-1]["fluss.log_stop_offset"]),
            "kv_snapshot": logs[0].get("fluss.kv_snapshot_id"),
            "segments": sorted(map(Path.as_posix, segments)),
            "library": str(LIBRARY),
            "plugin": str(PLUGIN),
            "doris_types": [table.columns[name].lower() for name in plan.schema.names],
            "warm": False,
        }
        return Workload(name, [*JAVA_DOORS, *peers], request)

    def _log_table(self, rows: int, batch: int) -> Table:
        table = self._cluster.create({"id": "BIGINT", **VALUES}, lake=False)
        table.call("append_rows", rows=rows, batch=batch, seed=next(self._seeds))
        return table

    def _change(self, table: Table, keys: int, changes: int) -> None:
        table.call("change_keys", keys=keys, changes=changes, seed=next(self._seeds))

    def _keyed_table(
        self, keys: int, key_type: str = "BIGINT", *, compacted: bool = False, lake: bool = True
    ) -> Table:
        """A lake or KV snapshot of `keys` keys, two more rounds that each change 10%, and a tail of 1%."""
        properties = COMPACTED if compacted else {}
        table = self._cluster.create({"id": key_type, **VALUES}, key=["id"], properties=properties, lake=lake)
        store = table.tier if lake else table.snapshot
        table.call("insert_keys", keys=keys, seed=next(self._seeds))
        store()
        for _ in range(2):
            self._change(table, keys, keys // 10)
            store()
        self._change(table, keys, keys // 100)
        return table

    def _log(self) -> Iterator[Workload]:
        table = self._log_table(self._rows, batch=self._rows)
        yield self._planned("Log", table, "*", ["fluss_rs", "java_arrow", "java", "ipc_floor"])
        yield self._planned("Log, 2 columns", table, "id, x", ["fluss_rs", "java"])
        table = self._log_table(self._rows // 5, batch=100)
        yield self._planned("Log of 100-row batches", table, "*", ["fluss_rs", "java", "ipc_floor"])

    def _uncompacted(self) -> Iterator[Workload]:
        table = self._keyed_table(self._rows)
        yield self._planned("Uncompacted lake + 1% tail", table, "*", LAKE_PEERS)
        yield self._planned("Uncompacted lake + 1% tail, key only", table, "id", LAKE_PEERS)
        yield self._planned("Uncompacted lake + 1% tail, count(*)", table, "count(*)", LAKE_PEERS)
        self._change(table, self._rows, self._rows * 9 // 100)
        yield self._planned("Uncompacted lake + 10% tail", table, "*", LAKE_PEERS)

    def _compacted(self) -> Iterator[Workload]:
        table = self._keyed_table(self._rows, compacted=True)
        if len(set(levels := table.lake_levels())) != 1 or 0 in levels:
            raise SystemExit(f"the lake is not fully compacted: its files are on the levels {levels}")
        yield self._planned("Compacted lake + 1% tail", table, "*", LAKE_PEERS)

    def _kv(self) -> Iterator[Workload]:
        table = self._keyed_table(self._rows, lake=False)
        yield self._planned("KV snapshot + 1% tail", table, "*", ["java"])
        yield self._planned("KV snapshot + 1% tail, key only", table, "id", ["java"])
        self._change(table, self._rows, self._rows * 9 // 100)
        yield self._planned("KV snapshot + 10% tail", table, "*", ["java"])

    def _string_key(self) -> Iterator[Workload]:
        table = self._keyed_table(self._rows // 5, "STRING")
        yield self._planned("Uncompacted lake + 1% tail, string key", table, "*", LAKE_PEERS)

    def _small(self) -> Iterator[Workload]:
        table = self._keyed_table(self._rows // 100)
        yield self._planned("Small uncompacted lake + 1% tail", table, "*", LAKE_PEERS)
        workload = self._planned("4 log records, warm host", self._log_table(4, batch=4), "*", ["java"])
        workload.request["warm"], workload.repeats = True, 10
        yield workload
