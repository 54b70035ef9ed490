"""The tables of the benchmark, and who reads each."""

import base64
import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from cluster import COMPACTED, Cluster, Table
from hosts import LIBRARY, adbc
from hosts.c_abi import Host
from hosts.java_hosts import PLUGIN
from servers import minio
from servers.faults import Faults, s3_proxy
from targets import MAIN
from workload import JAVA_DOORS, NATIVE_DOORS, Workload

VALUES = {
    **dict.fromkeys(["a", "b", "c"], "BIGINT"),
    **dict.fromkeys(["x", "y"], "DOUBLE"),
    **dict.fromkeys(["category", "text"], "STRING"),
}
NESTED = {"tags": "ARRAY<BIGINT>", "detail": "ROW<n BIGINT, s STRING>"}
DORIS_TYPES = {"DECIMAL(18, 2)": "decimal64(18,2)", NESTED["detail"]: "struct<n:bigint,s:string>"}
DELETION_VECTORS = {"paimon.deletion-vectors.enabled": "true", "table.datalake.auto-compaction": "true"}
ID = {"id": "BIGINT"}
MERGING_PEERS = ["paimon", "duckdb", "java", "laketail_lake"]
LAKE_PEERS = [*MERGING_PEERS, "parquet_floor"]


class Workloads:
    """Writes each table just before it is read, so that its files are in the page cache."""

    def __init__(self, cluster: Cluster, rows: int, seed: int, scale: float) -> None:
        """`scale` is for the numbers of partitions and tiering rounds."""
        self._cluster, self._host, self._scale, self._random = cluster, Host(), scale, random.Random(seed)
        self.rows = round(rows * self._random.uniform(0.95, 1.05))

    def groups(self) -> dict[str, Iterator[Workload]]:
        makers = [self._log, self._uncompacted, self._compacted, self._kv, self._keys, self._columns]
        makers += [self._files, self._partitions, self._threads, self._spill, self._small]
        return {make.__name__.strip("_"): make() for make in makers}

    def _planned(
        self,
        name: str,
        table: Table,
        peers: Sequence[str],
        columns: str = "*",
        options: Mapping[str, str] | None = None,
        **extra: Any,
    ) -> Workload:
        """`extra` may hold `between`, `limit`, `plans` and `warm`."""
        cluster, sql = self._cluster, f"SELECT {columns} FROM {table.name}"
        sql += " WHERE {} BETWEEN {} AND {}".format(*extra["between"]) if "between" in extra else ""
        sql += f" LIMIT {extra['limit']}" if "limit" in extra else ""
        plan = self._host.plan(cluster.uri, sql, options)
        spans: dict[object, dict[str, Any]] = {}
        for range_ in (range_ for range_ in plan.ranges if "fluss.bucket_id" in range_):
            bucket = {"partition": range_.get("fluss.partition_id"), "bucket": range_["fluss.bucket_id"]}
            start = {
                "start": int(range_["fluss.log_start_offset"]),
                "kv_snapshot": range_.get("fluss.kv_snapshot_id"),
            }
            # Peers read one span of a log, which the planner may have cut.
            spans.setdefault(str(bucket), bucket | start)["stop"] = int(range_["fluss.log_stop_offset"])
        segments = cluster.home.glob(f"tablet-0/{table.database}/{table.table}-*/log-0/*.log")
        request = {
            "address": cluster.address,
            "uri": cluster.uri,
            "sql": sql,
            "database": table.database,
            "table": table.table,
            "columns": plan.schema.names,
            "key": table.key,
            # One range is enough for a limit, and Doris would stop there.
            "ranges": [
                {**range_, **(options or {})} for range_ in plan.ranges[: 1 if "limit" in extra else None]
            ],
            "connects_by": _first_record(plan.ranges[-1]),
            "spans": list(spans.values()),
            "segments": sorted(map(Path.as_posix, segments)),
            "library": str(LIBRARY),
            "plugin": str(PLUGIN),
            "doris_types": [
                DORIS_TYPES.get(kind, kind.lower())
                for kind in map(table.columns.__getitem__, plan.schema.names)
            ],
            "plans": False,
            "warm": False,
            **extra,
        }
        # The plugin is given its ranges by Doris.
        doors = [*NATIVE_DOORS, *JAVA_DOORS[: 1 if request["plans"] else 2]]
        return Workload(name, [*doors, *peers], request, self._adbc_ranges(request, options or {}))

    def _adbc_ranges(self, request: Mapping[str, Any], options: Mapping[str, str]) -> list[dict[str, str]]:
        options = {**options, "laketail.max_partitions": "1"}
        database = {
            "driver_path": str(LIBRARY),
            "uri": request["uri"],
            **{f"adbc.{k}": v for k, v in options.items()},
        }
        sql = request["sql"].replace("count(*)", "1")
        connects = {
            **database,
            "query_sql": f"SELECT 1 FROM {request['database']}.{request['table']} WHERE 1 = 0",
            "connects": "",
        }
        if request["plans"]:
            return [connects, {**database, "query_sql": sql}]
        with adbc.connect(request["uri"], options) as connection:
            (descriptor,) = adbc.descriptors(connection, sql)
        return [connects, {**database, "partition_descriptor": base64.b64encode(descriptor).decode()}]

    def _write(self, table: Table, command: str, **arguments: int) -> None:
        table.call(command, seed=self._random.getrandbits(60), **arguments)

    def _log_table(self, rows: int, batch: int) -> Table:
        table = self._cluster.create({**ID, **VALUES}, lake=False)
        self._write(table, "append_rows", rows=rows, batch=batch)
        return table

    def _keyed_table(
        self,
        keys: int,
        key: Mapping[str, str] = ID,
        values: Mapping[str, str] = VALUES,
        *,
        rounds: int = 2,
        nulls: int = 0,
        **shape: Any,
    ) -> Table:
        """A lake or KV snapshot of `keys` keys, rounds that change 20% in all, and a tail of 1%."""
        table = self._cluster.create({**key, **values}, key=list(key), **shape)
        self._write(table, "insert_keys", keys=keys, nulls=nulls)
        for changes in [*[keys // 5 // rounds] * rounds, keys // 100]:
            table.tier() if shape.get("lake", True) else table.snapshot()
            self._write(table, "change_keys", keys=keys, changes=changes, nulls=nulls)
        return table

    def _log(self) -> Iterator[Workload]:
        table = self._log_table(self.rows, batch=self.rows)
        yield _cancelled(self._planned("Log", table, ["fluss_rs", "java_arrow", "java", "ipc_floor"]))
        yield self._planned("Log, 2 columns", table, ["fluss_rs", "java"], "id, x")
        table = self._log_table(self.rows // 5, batch=100)
        yield self._planned("Log of 100-row batches", table, ["fluss_rs", "java", "ipc_floor"])

    def _uncompacted(self) -> Iterator[Workload]:
        table = self._keyed_table(self.rows)
        yield self._planned(MAIN, table, LAKE_PEERS)
        yield self._planned(f"{MAIN}, key only", table, LAKE_PEERS, "id")
        yield self._planned(f"{MAIN}, count(*)", table, LAKE_PEERS, "count(*)")
        low, key = self._random.getrandbits(31), self._random.randrange(self.rows * 990)
        yield self._planned(
            f"{MAIN}, 0.1% by a value", table, MERGING_PEERS, between=("b", low, low + 2**32 // 1000)
        )
        yield self._planned(
            f"{MAIN}, 1% by key", table, MERGING_PEERS, between=("id", key, key + self.rows * 10)
        )
        with adbc.connect(self._cluster.uri) as connection:
            ((key,),) = adbc.query(connection, f"SELECT id FROM {table.name} WHERE id >= {key} LIMIT 1")
        lookup = [*MERGING_PEERS, "java_lookup"]
        yield self._planned(f"{MAIN}, one key, planned", table, lookup, between=("id", key, key), plans=True)
        yield self._planned(f"{MAIN}, LIMIT 10", table, MERGING_PEERS, limit=10)
        yield from self._on_s3(table)
        self._write(table, "change_keys", keys=self.rows, changes=self.rows * 9 // 100)
        yield _cancelled(self._planned("Uncompacted lake + 10% tail", table, LAKE_PEERS))
        yield self._planned("Uncompacted lake + 10% tail, key only", table, LAKE_PEERS, "id")
        yield self._planned(f"{MAIN}, a tenth of the rows", self._keyed_table(self.rows // 10), LAKE_PEERS)

    def _on_s3(self, table: Table) -> Iterator[Workload]:
        faults = Faults(0)
        faults.latency = 0.02
        with minio.minio() as s3, s3_proxy(s3.endpoint, faults) as endpoint:
            s3.upload(self._cluster.lake_folder(table), f"lake/{table.database}.db/{table.table}")
            storage = {
                "warehouse": f"s3://{minio.BUCKET}/lake",
                "s3.endpoint": endpoint,
                "s3.region": minio.REGION,
                "s3.access-key": minio.ACCESS_KEY,
                "s3.secret-key": minio.SECRET_KEY,
                "s3.path-style-access": "true",
            }
            options = {f"fluss.lake.paimon.{name}": value for name, value in storage.items()}
            yield _cancelled(
                self._planned(f"{MAIN}, S3 at 20 ms", table, ["paimon", "laketail_lake"], "*", options)
            )

    def _compacted(self) -> Iterator[Workload]:
        table = self._keyed_table(self.rows, properties=COMPACTED)
        if len(set(levels := table.lake_levels())) != 1 or 0 in levels:
            raise SystemExit(f"the lake is not fully compacted: its files are on the levels {levels}")
        yield self._planned("Compacted lake + 1% tail", table, LAKE_PEERS)

    def _kv(self) -> Iterator[Workload]:
        table = self._keyed_table(self.rows, lake=False)
        yield self._planned("KV snapshot + 1% tail", table, ["java"])
        self._write(table, "change_keys", keys=self.rows, changes=self.rows * 9 // 100)
        yield _cancelled(self._planned("KV snapshot + 10% tail", table, ["java"]))

    def _keys(self) -> Iterator[Workload]:
        keys = {
            "String": {"id": "STRING"},
            "Composite": {"region": "STRING", **ID},
            "Decimal": {"id": "DECIMAL(18, 2)"},
        }
        for name, key in keys.items():
            yield self._planned(f"{name} key", self._keyed_table(self.rows // 5, key), LAKE_PEERS)

    def _columns(self) -> Iterator[Workload]:
        yield self._planned(
            "Nulls", self._keyed_table(self.rows // 5, nulls=self._random.randint(15, 25)), LAKE_PEERS
        )
        wide = {
            f"{name}{n}": kind
            for n, (name, kind) in enumerate(self._random.choices(list(VALUES.items()), k=199))
        }
        yield self._planned("200 columns", self._keyed_table(self.rows // 50, values=wide), LAKE_PEERS)
        yield self._planned(
            "Nested columns", self._keyed_table(self.rows // 5, values=VALUES | NESTED), LAKE_PEERS
        )

    def _files(self) -> Iterator[Workload]:
        keys, others = self.rows // 5, ["paimon", "laketail_lake"]
        yield self._planned(
            "Many tiering rounds", self._keyed_table(keys, rounds=round(100 * self._scale)), LAKE_PEERS
        )
        # Fluss's Java reader takes these overlapping files for one sorted run, and returns wrong rows.
        yield self._planned(
            "Deletion vectors",
            self._keyed_table(keys, properties=DELETION_VECTORS),
            [*others, "parquet_floor"],
        )
        yield self._planned(
            "ORC", self._keyed_table(keys, properties={"paimon.file.format": "orc"}), [*others, "java"]
        )

    def _partitions(self) -> Iterator[Workload]:
        count = round(1000 * self._scale)
        table = self._cluster.create(
            {"day": "BIGINT", **ID, **VALUES}, key=["day", "id"], partitioned_by=["day"]
        )
        table.put(*((day, -1) for day in range(count)))
        self._write(table, "insert_keys", keys=200 * count, partitions=count)
        table.tier()
        self._write(table, "change_keys", keys=200 * count, changes=20 * count, partitions=count)
        yield self._planned("Many small partitions, planned", table, MERGING_PEERS, plans=True)

    def _threads(self) -> Iterator[Workload]:
        workload = self._planned("Two buckets", self._keyed_table(self.rows * 2 // 5, buckets=2), [])
        workload.readers = ["laketail", "laketail_threads"]
        yield workload

    def _spill(self) -> Iterator[Workload]:
        keys = self.rows // 5
        for name, buckets, threads in [
            ("A tail of twice the lake", 1, ""),
            ("The same in 16 buckets", 16, "_threads"),
        ]:
            table = self._keyed_table(keys, buckets=buckets)
            self._write(table, "change_keys", keys=keys, changes=2 * keys)
            workload = self._planned(name, table, [])
            workload.readers = list(
                dict.fromkeys(["laketail", f"laketail{threads}", f"laketail_spilled{threads}"])
            )
            workload.is_cancelled = buckets == 1
            # An update is two records of about 100 bytes. A small lake needs as much to read as a large one.
            workload.spill_settings = {"memory_limit": str(max(4 * keys * 100 // 10, 24 << 20))}
            yield workload

    def _small(self) -> Iterator[Workload]:
        workload = self._planned("Small uncompacted lake + 1% tail", self._keyed_table(50_000), LAKE_PEERS)
        workload.repeats = 3
        yield workload
        workload = self._planned("4 log records, warm host", self._log_table(4, batch=4), ["java"], warm=True)
        workload.repeats = 20
        yield workload


def _cancelled(workload: Workload) -> Workload:
    workload.is_cancelled = True
    return workload


def _first_record(range_: Mapping[str, str]) -> dict[str, str]:
    """Reading it opens the connections that Java's reader has too, and makes no tail."""
    stop = int(range_["fluss.log_start_offset"]) + 1
    return {**range_, "fluss.range_type": "LOG", "fluss.log_stop_offset": str(stop)}
