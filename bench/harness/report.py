"""Turns `results.json` into Markdown tables and a chart. Run it alone on a saved file to draw them again."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import chart
import targets

DOORS = {
    "laketail": "Rust",
    "laketail_c": "C ABI",
    "laketail_adbc": "ADBC",
    "laketail_java": "Java API",
    "laketail_plugin": "Plugin",
    "laketail_cli": "CLI",
}
OTHERS = {
    "Floor": {"ipc_floor": "", "parquet_floor": ""},
    "Native peers": {
        "paimon": "`paimon` ",
        "duckdb": "DuckDB ",
        "fluss_rs": "`fluss-rs` ",
        "bare_driver": "driver ",
    },
    "Java": {"java": "", "java_arrow": "Arrow poll ", "java_lookup": "lookup "},
    "Rust, otherwise": {
        "laketail_lake": "no tail ",
        "laketail_threads": "a thread a bucket ",
        "laketail_spilled_threads": "and spilled ",
        "laketail_spilled": "spilled ",
    },
}


@dataclass
class Measured:
    rows: int = 0
    #: Each timed run, by reader.
    ms: dict[str, list[float]] = field(default_factory=dict)
    peak_mib: dict[str, float] = field(default_factory=dict)
    #: The longest that a cancelled read took to return.
    cancel_ms: float | None = None


def _markdown(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def _figures(results: Mapping[str, Measured]) -> str:
    def cell(measured: Measured, labels: Mapping[str, str]) -> str:
        def figure(reader: str) -> str:
            ms = median(measured.ms[reader])
            return f"{ms:.{0 if ms >= 100 else 1 if ms >= 1 else 2}f} ({measured.peak_mib[reader]:z.0f})"

        return "; ".join(label + figure(reader) for reader, label in labels.items() if reader in measured.ms)

    columns = [*({door: ""} for door in DOORS), *OTHERS.values()]
    rows = [[name, *(cell(measured, labels) for labels in columns)] for name, measured in results.items()]
    return _markdown(["Workload", *DOORS.values(), *OTHERS], rows)


def write(file: Path) -> str:
    """Writes `results.md` and `headline.svg` beside the file, and returns the first."""
    results = {name: Measured(**fields) for name, fields in json.loads(file.read_text())["workloads"].items()}
    medians = {name: {reader: median(ms) for reader, ms in one.ms.items()} for name, one in results.items()}
    cancels = [one.cancel_ms for one in results.values() if one.cancel_ms is not None]
    verdicts = _markdown(["Workload", "Target", "Measured", ""], targets.verdicts(medians, cancels, DOORS))
    text = f"{verdicts}\n{_figures(results)}"
    file.with_name("results.md").write_text(text)
    file.with_name("headline.svg").write_text(chart.svg(medians))
    return text


if __name__ == "__main__":
    print(write(Path(sys.argv[1])))
