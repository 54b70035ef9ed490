"""Writes the lakes in `scanner/testdata/lakes/tiny.db` anew, with the test cluster's real Paimon."""

import shutil
from pathlib import Path

from cluster import Cluster, Table

COLUMNS = {"id": "INT", "text": "STRING"}
PROPERTIES = {
    "parquet": {},
    "orc": {"paimon.file.format": "orc"},
    "deletion_vectors": {"paimon.deletion-vectors.enabled": "true", "table.datalake.auto-compaction": "true"},
}


def write(cluster: Cluster, name: str) -> Table:
    """`scanner/src/source/paimon/tests.rs` has a model of these writes."""
    table = cluster.create(COLUMNS, key=["id"], properties=PROPERTIES[name], name=f"tiny.{name}")
    table.put(*((key, f"first {key}") for key in range(1000)))
    table.tier()
    table.put((3, "second"), (4, None), (1000, "new"))
    table.delete((5, None))
    table.tier()
    return table


def main(folder: Path) -> None:
    unread = shutil.ignore_patterns(".*", "changelog-*")
    with Cluster() as cluster:
        for name in PROPERTIES:
            table = write(cluster, name)
            shutil.rmtree(folder / name, ignore_errors=True)
            shutil.copytree(cluster.lake_folder(table), folder / name, ignore=unread)


if __name__ == "__main__":
    main(Path(__file__).parents[1] / "scanner/testdata/lakes/tiny.db")
