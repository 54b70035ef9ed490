"""Builds and runs the C++ host in `cpp`."""

import subprocess
from pathlib import Path

import pyarrow as pa

from cluster import Table


def build(folder: Path, **definitions: str | Path) -> Path:
    (arrow,) = Path(pa.get_library_dirs()[0]).glob("libarrow.so.*")
    definitions |= {"ARROW_LIBRARY": arrow, "ARROW_HEADERS": pa.get_include()}
    flags = [f"-D{name}={value}" for name, value in definitions.items()]
    subprocess.run(["cmake", "-S", Path(__file__).with_name("cpp"), "-B", folder, *flags], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)
    return folder / "host"


def assert_reads(host: Path, uri: str, table: Table) -> None:
    run = subprocess.run([host, uri, table.name], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, ""), run.stderr
    expected = ["|".join("null" if value is None else str(value) for value in row) for row in table.rows]
    assert sorted(run.stdout.splitlines()) == sorted(expected)
