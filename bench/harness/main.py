"""Times laketail and its peers side by side, after checking that they return the same rows."""

import argparse
import contextlib
import dataclasses
import json
import os
import re
import sys
import time
from pathlib import Path

import report
from adbc_workloads import adbc_workloads
from cluster import Cluster, child
from hosts import ROOT
from readers import JAVA, Readers
from servers import SITE_PACKAGES
from workloads import Workloads

JAVA_SETTINGS = {
    "client.scanner.log.fetch.max-bytes-for-bucket": "16mb",
    "client.scanner.log.max-poll-records": "8192",
}
QUICK = {"rows": 300_000, "runs": 3, "scale": 0.05}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help=f"every workload, with the defaults {QUICK}")
    parser.add_argument("--rows", type=int, default=5_000_000, help="rows or keys in the large tables, about")
    parser.add_argument(
        "--scale", type=float, default=1, help="times 1,000 partitions or ranges, or 100 rounds"
    )
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each reader")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", help="groups of workloads, as a regular expression")
    parser.set_defaults(**QUICK if parser.parse_args().quick else {})
    arguments = parser.parse_args()

    # Tiering 1,000 partitions takes minutes.
    child.REPLY_SECONDS = 900
    cpus = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    results = {"arguments": vars(arguments), "cpus": cpus, "workloads": {}}
    file = ROOT / "target" / "bench" / "results.json"
    file.parent.mkdir(exist_ok=True)
    began, measured = time.monotonic(), {}
    with (
        Cluster(
            client_main="Peer", client_sources=[JAVA, JAVA / "shared"], client_settings=JAVA_SETTINGS
        ) as cluster,
        contextlib.closing(Readers(cluster)) as readers,
    ):
        settings = cluster.home / "laketail.toml"
        settings.write_text(f"driver_dirs = [{json.dumps(str(SITE_PACKAGES))}]")
        # glibc would otherwise hand memory back to the kernel and fault it in again, more for some
        # readers than for others. A BE's jemalloc does not.
        keep_heap = "glibc.malloc.trim_threshold=1073741824:glibc.malloc.mmap_threshold=33554432"
        os.environ.update(LAKETAIL_CONFIG=str(settings), GLIBC_TUNABLES=keep_heap)
        tables = Workloads(cluster, arguments.rows, arguments.seed, arguments.scale)
        groups = {
            "adbc": adbc_workloads(cluster.home, tables.rows, arguments.seed, round(1000 * arguments.scale))
        }
        # So many partitions keep the servers busy even when idle, so they come last.
        for group, workloads in sorted(
            (tables.groups() | groups).items(), key=lambda one: one[0] == "partitions"
        ):
            for workload in workloads if re.match(arguments.only, group) else ():
                print(f"{time.monotonic() - began:4.0f} s  {workload.name}", file=sys.stderr, flush=True)
                measured[workload.name] = dataclasses.asdict(readers.measure(workload, arguments.runs))
                file.write_text(json.dumps(results | {"workloads": measured}))

    print(report.write(file), f"\nWritten to {file.parent}")


if __name__ == "__main__":
    main()
