"""The results as a Markdown table."""

from statistics import median

#: Milliseconds of each timed run, by workload and reader.
Times = dict[str, dict[str, list[float]]]

NATIVE_PEERS = {
    "paimon": "`paimon`",
    "duckdb": "DuckDB",
    "fluss_rs": "`fluss-rs`",
    "bare_driver": "bare driver",
}
DOORS = {
    "laketail": "Rust API",
    "laketail_c": "C ABI",
    "laketail_java": "Java API",
    "laketail_plugin": "Doris plugin",
    "laketail_cli": "Command line",
}
HEADER = ["Workload", *DOORS.values(), "Floor", "Native peers", "Java"]


def _ms(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def _cells(name: str, runs: dict[str, list[float]]) -> list[str]:
    ms = {reader: median(times) for reader, times in runs.items()}
    ours = ms["laketail_c"]

    def peer(reader: str) -> str:
        ratio = ms[reader] / ours
        return f"{_ms(ms[reader])} (**{ratio:.{2 if ratio < 2 else 1}f}x**)"

    floors = [f"{_ms(time)} ({ours / time:.2f})" for reader, time in ms.items() if reader.endswith("_floor")]
    native = [f"{label} {peer(reader)}" for reader, label in NATIVE_PEERS.items() if reader in ms]
    java = [
        label + peer(reader)
        for reader, label in (("java", ""), ("java_arrow", "Arrow poll "))
        if reader in ms
    ]
    doors = [_ms(ms[door]) if door in ms else "" for door in DOORS]
    return [name, *doors, *("; ".join(cell) for cell in (floors, native, java))]


def table(times: Times) -> str:
    """Medians in ms. After a peer, its time over the C ABI's; after the floor, the C ABI's over it."""
    rows = [HEADER, ["---"] * len(HEADER), *(_cells(name, runs) for name, runs in times.items())]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
