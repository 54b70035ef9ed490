"""Runs each reader in a process of its own, checks that all return the same rows, and times them."""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from cluster import Cluster
from cluster.child import Child
from hosts import ROOT
from hosts.java_hosts import JavaHosts
from report import Measured
from workload import JAVA_DOORS, READS_NO_TAIL, Workload

JAVA = ROOT / "bench" / "java"
PYTHON_READERS = {"duckdb", "fluss_rs", "laketail_cli"}
#: `fluss-rs` is timed at each, and its best counts.
FETCH_BYTES = [1 << 20, 4 << 20, 16 << 20]
#: A reader gets no more runs on a workload once they have taken this long.
ENOUGH_MS = 5000


def _memory_kib(child: Child, name: str) -> int:
    (kib,) = re.findall(rf"{name}:\s*(\d+)", Path(f"/proc/{child.process.pid}/status").read_text())
    return int(kib)


class Readers:
    """Native readers share one core and the servers have another. Java's reader may use any."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._cores = cluster, sorted(os.sched_getaffinity(0))
        self._children: dict[str, Child] = {}
        self._java = JavaHosts(cluster.home / "doors", [JAVA / "doors", JAVA / "shared"])
        self._runs = itertools.count()
        # Other servers start in or from this process.
        os.sched_setaffinity(0, self._cores[-1:])

    def close(self, kept: tuple[str, ...] = ()) -> None:
        for reader in [reader for reader in self._children if reader not in kept]:
            self._children.pop(reader).close()

    def _child(self, reader: str) -> Child:
        if reader.startswith("java"):
            return self._cluster.client
        cores = self._cores[: 2 if reader.endswith("_threads") else 1]
        pinned = ["taskset", "--cpu-list", ",".join(map(str, cores))]
        if reader in JAVA_DOORS and reader not in self._children:
            self._children[reader], _ = self._java.start("Doors", [], prefix=pinned)
        if reader not in self._children:
            python = [sys.executable, str(Path(__file__).with_name("python_readers.py"))]
            program = python if reader in PYTHON_READERS else [str(ROOT / "target/release/laketail-bench")]
            self._children[reader] = Child([*pinned, *program], self._cluster.home / f"{reader}.log")
            # An empty request, answered once the process has started.
            self._children[reader].call(
                "lake_files", ranges=[], columns=[], verify=False, warm=False, plans=False, library=""
            )
        return self._children[reader]

    def _pin_servers(self, cores: list[int]) -> None:
        pid, listed = str(self._cluster.servers.process.pid), ",".join(map(str, cores))
        subprocess.run(["taskset", "--all-tasks", "-pc", listed, pid], stdout=subprocess.DEVNULL, check=False)

    def _read(self, reader: str, workload: Workload, **changes: object) -> Any:
        request = {**workload.request_for(reader, next(self._runs) % 500), "verify": False, **changes}
        return self._child(reader).call(reader, **request)

    def _peak_mib(self, reader: str, workload: Workload) -> float:
        """How much a read adds to a process that holds no freed memory. It warms the reader up too."""
        child = self._child(reader)
        if reader.startswith("java") or reader in JAVA_DOORS:
            child.call("shrink")
        Path(f"/proc/{child.process.pid}/clear_refs").write_text("5")
        before, result = _memory_kib(child, "VmRSS"), self._read(reader, workload)
        return float(result.get("peak_kib") or _memory_kib(child, "VmHWM") - before) / 1024

    def _check(self, workload: Workload, results: dict[str, Any]) -> None:
        # Any ten rows are right for a limit, and the Parquet floor does not merge.
        compared = ["rows"] if "limit" in workload.request else ["rows", "sums"]
        for reader, result in results.items():
            wanted = results["laketail_lake" if reader in READS_NO_TAIL else "laketail"]
            if reader != "parquet_floor" and any(
                result.get(key, wanted[key]) != wanted[key] for key in compared
            ):
                raise SystemExit(f"{workload.name}: {reader} read {result}, but laketail read {wanted}")

    def measure(self, workload: Workload, runs: int) -> Measured:
        """Readers take turns, so that a drift in the machine's speed meets them all."""
        self.close(kept=(*JAVA_DOORS, "lake_files", "laketail_cli"))
        request = workload.request
        request.update(files=self._read("lake_files", workload), fetch_bytes=FETCH_BYTES[0])
        self._pin_servers(self._cores[-1:])
        measured = Measured()
        is_new = {
            reader: reader not in self._children and not reader.startswith("java")
            for reader in workload.readers
        }
        results = {}
        for reader in workload.readers:
            if is_new[reader] and reader not in JAVA_DOORS:
                measured.peak_mib[reader] = self._peak_mib(reader, workload)
            results[reader] = self._read(reader, workload, verify=True, warms_up=True)
            if reader not in measured.peak_mib:
                measured.peak_mib[reader] = self._peak_mib(reader, workload)
        self._check(workload, results)
        measured.rows = results["laketail"]["rows"]
        if "fluss_rs" in workload.readers:
            request["fetch_bytes"] = min(
                FETCH_BYTES * 2, key=lambda size: self._read("fluss_rs", workload, fetch_bytes=size)["ms"]
            )

        measured.ms = {reader: [] for reader in workload.readers}
        warm_up = 10 * (workload.repeats - 1) // 2
        for run in range(warm_up + runs * workload.repeats):
            for reader, times in measured.ms.items():
                if sum(times) < ENOUGH_MS:
                    times += [self._read(reader, workload)["ms"]][: run >= warm_up]
        if workload.is_cancelled:
            settings = [{}, workload.spill_settings] if workload.spill_settings else [{}]
            measured.cancel_ms = max(self._read("cancel", workload, settings=one)["ms"] for one in settings)
        self._pin_servers(self._cores)
        return measured
