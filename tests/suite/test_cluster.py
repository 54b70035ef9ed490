"""The test cluster's own promises, and the demo."""

import os
import subprocess
import sys
from pathlib import Path

from hosts import ROOT
from support import wait_until

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}


def test_the_demo_prints_the_merged_rows_and_cleans_up(tmp_path):
    command = [sys.executable, ROOT / "tests" / "demo.py"]
    output = subprocess.check_output(command, env={**ENVIRONMENT, "TMPDIR": str(tmp_path)}, text=True)
    rows = [line.replace("|", "").split() for line in output.splitlines() if line.startswith("|")][1:]
    assert [(row[0], row[3]) for row in sorted(rows)] == [
        (n, "shipped" if n == "2" else "placed") for n in "12356"
    ]
    assert "LAKE_SUPPRESS" in output
    assert list(tmp_path.iterdir()) == []


def test_the_cluster_dies_with_its_parent(tmp_path):
    script = (
        "from cluster import *; c = Cluster(); print(c.servers.process.pid, c.client.process.pid); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = {**ENVIRONMENT, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-u", "-c", script], env=environment, text=True, **pipes
    ) as parent:
        programs = [Path(f"/proc/{pid}/exe") for pid in parent.stdout.readline().split()]
        assert [program.exists() for program in programs] == [True, True]
        parent.kill()
    wait_until(lambda: not any(program.exists() for program in programs))
