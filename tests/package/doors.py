"""The main job through each door of an installed laketail."""

import json
import subprocess

from cluster.shop import paid_total
from hosts.manual import run_java_sample, run_python_sample


def assert_command_line_reads(command, cluster, shop):
    arguments = ["query", cluster.uri, "SELECT * FROM shop.orders", "--format", "json"]
    lines = subprocess.check_output([*command, *arguments]).splitlines()
    assert sorted(tuple(json.loads(line).values()) for line in lines) == sorted(shop.rows)


def assert_java_reads(jars, cluster, shop, folder):
    assert run_java_sample(jars, cluster.uri, folder) == {f"{n}\t{status}" for n, status, _ in shop.rows}


def assert_python_reads(manifest, cluster, shop, folder):
    (folder / "laketail.toml").write_text(manifest)
    assert run_python_sample(cluster.uri, folder, ADBC_DRIVER_PATH=folder) == f"{paid_total(shop)}\n"
