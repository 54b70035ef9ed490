"""Times laketail and its peers side by side, after checking that they return the same rows."""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import report
from adbc_workloads import adbc_workloads
from cluster import Cluster
from cluster.child import Child
from hosts import ROOT
from hosts.java_hosts import JavaHosts
from servers import SITE_PACKAGES
from workloads import JAVA_DOORS, Workload, Workloads

DOORS = ["laketail", "laketail_c", "laketail_cli"]
PYTHON_READERS = {"duckdb", "fluss_rs", "laketail_cli"}
READS_NO_TAIL = {"paimon", "duckdb"}
#: `fluss-rs` is timed at each, and its best counts.
FETCH_BYTES = [1 << 20, 4 << 20, 16 << 20]
JAVA_SETTINGS = {
    "client.scanner.log.fetch.max-bytes-for-bucket": "16mb",
    "client.scanner.log.max-poll-records": "8192",
}


class Readers:
    """Native readers share one core and the servers have another. Java's reader may use any."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._cores = cluster, sorted(os.sched_getaffinity(0))
        # A process for each, so that none inherits another's heap or loaded drivers.
        self._children: dict[str, Child] = {}
        self._java = JavaHosts(cluster.home / "doors", [ROOT / "bench" / "java" / "doors"])
        # Other servers start in or from this process.
        os.sched_setaffinity(0, self._cores[-1:])

    def close(self) -> None:
        for child in self._children.values():
            child.close()

    def _child(self, reader: str) -> Child:
        if reader.startswith("java"):
            return self._cluster.client
        pinned = ["taskset", "--cpu-list", str(self._cores[0])]
        if reader in JAVA_DOORS and reader not in self._children:
            self._children[reader], _ = self._java.start("Doors", [], prefix=pinned)
        if reader not in self._children:
            python = [sys.executable, str(Path(__file__).with_name("python_readers.py"))]
            program = python if reader in PYTHON_READERS else [str(ROOT / "target/release/laketail-bench")]
            self._children[reader] = Child([*pinned, *program], self._cluster.home / f"{reader}.log")
        return self._children[reader]

    def _pin_servers(self, cores: list[int]) -> None:
        pid, listed = str(self._cluster.servers.process.pid), ",".join(map(str, cores))
        subprocess.run(["taskset", "--all-tasks", "-pc", listed, pid], stdout=subprocess.DEVNULL, check=True)

    def _read(self, reader: str, request: dict[str, Any], *, verify: bool = False) -> Any:
        return self._child(reader).call(reader, **request, verify=verify)

    def _check(self, workload: Workload) -> None:
        expected = self._read("laketail", workload.request, verify=True)
        lake = self._read("laketail", workload.lake_only(), verify=True)
        for reader in [*DOORS, *workload.peers]:
            result = self._read(reader, workload.request, verify=True)
            wanted = lake if reader in READS_NO_TAIL else expected
            differing = [key for key in ("rows", "sums") if key in result and result[key] != wanted[key]]
            # The Parquet floor does not merge, so it has other rows.
            if differing and reader != "parquet_floor":
                raise SystemExit(f"{workload.name}: {reader} read {result}, but laketail read {wanted}")

    def measure(self, workload: Workload, runs: int) -> dict[str, list[float]]:
        """Readers take turns, so that a drift in the machine's speed meets them all."""
        request = workload.request
        request.update(files=self._read("lake_files", request), fetch_bytes=FETCH_BYTES[0])
        self._pin_servers(self._cores[-1:])
        self._check(workload)
        if "fluss_rs" in workload.peers:
            request["fetch_bytes"] = min(
                FETCH_BYTES * 2,
                key=lambda size: self._read("fluss_rs", {**request, "fetch_bytes": size})["ms"],
            )
        times: dict[str, list[float]] = {reader: [] for reader in [*DOORS, *workload.peers]}
        warm_up = 1 if workload.repeats == 1 else 20 * workload.repeats
        for run in range(warm_up + runs * workload.repeats):
            for reader, measured in times.items():
                result = self._read(reader, request)
                measured += [result["ms"]] if run >= warm_up else []
        self._pin_servers(self._cores)
        return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000, help="rows or keys in the large tables")
    parser.add_argument("--runs", type=int, default=7, help="timed runs of each reader")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="groups of workloads, as a regular expression")
    arguments = parser.parse_args()

    times: report.Times = {}
    peer = [ROOT / "bench" / "java"]
    with (
        Cluster(client_main="Peer", client_sources=peer, client_settings=JAVA_SETTINGS) as cluster,
        contextlib.closing(Readers(cluster)) as readers,
    ):
        settings = cluster.home / "laketail.toml"
        settings.write_text(f"driver_dirs = [{json.dumps(str(SITE_PACKAGES))}]")
        # glibc would otherwise hand memory back to the kernel and fault it in again, more for some
        # readers than for others. A BE's jemalloc does not.
        keep_heap = "glibc.malloc.trim_threshold=1073741824:glibc.malloc.mmap_threshold=33554432"
        os.environ.update(LAKETAIL_CONFIG=str(settings), GLIBC_TUNABLES=keep_heap)
        groups = Workloads(cluster, arguments.rows, arguments.seed).groups()
        groups["adbc"] = adbc_workloads(cluster.home, arguments.rows, arguments.seed)
        for group, workloads in groups.items():
            for workload in workloads if re.match(arguments.only, group) else ():
                print(workload.name, file=sys.stderr, flush=True)
                times[workload.name] = readers.measure(workload, arguments.runs)

    cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    folder = ROOT / "target" / "bench"
    folder.mkdir(exist_ok=True)
    results = {"arguments": vars(arguments), "cpus": cpu, "milliseconds": times}
    (folder / "results.json").write_text(json.dumps(results, indent=1))
    (folder / "results.md").write_text(report.table(times))
    print(report.table(times), f"\nWritten to {folder}/results.json and results.md")


if __name__ == "__main__":
    main()
