"""What laketail is meant to reach, and whether a run did."""

from collections.abc import Mapping, Sequence
from statistics import median

#: Median milliseconds, by workload and reader.
Medians = Mapping[str, Mapping[str, float]]

MAIN = "Uncompacted lake + 1% tail"
PEERS = {
    "the fastest native peer": ["paimon", "duckdb", "fluss_rs"],
    "Java": ["java"],
    "DuckDB": ["duckdb"],
    "`fluss-rs`": ["fluss_rs"],
    "the bare driver": ["bare_driver"],
}
AS_THE_MAIN_JOB = {"the fastest native peer": 2.0, "Java": 4.0}
SHAPES = ["String key", "Composite key", "Decimal key", "Nulls", "200 columns", "Nested columns"]
#: How many times as fast as each peer the C ABI is to be.
FASTER: dict[str, Mapping[str, float]] = {
    MAIN: AS_THE_MAIN_JOB,
    "Uncompacted lake + 10% tail": {"Java": 7},
    **{f"{MAIN}, {what}": {"DuckDB": 2, "Java": 6} for what in ("key only", "count(*)")},
    "Log": {"Java": 4},
    "Log, 2 columns": {"`fluss-rs`": 1.5},
    "Log of 100-row batches": {"`fluss-rs`": 2},
    **{f"KV snapshot + {tail} tail": {"Java": 4} for tail in ("1%", "10%")},
    "4 log records, warm host": {"Java": 3},
    **dict.fromkeys(SHAPES, AS_THE_MAIN_JOB),
    **{f"ADBC, {name}": {"the bare driver": 0.97} for name in ("SQLite", "PostgreSQL", "Flight SQL")},
    **{f"ADBC, {name}, small ranges": {"the bare driver": 2} for name in ("SQLite", "PostgreSQL")},
}
#: A workload, two of its readers, and the most that the first's time may be over the second's.
WITHIN = [
    ("Compacted lake + 1% tail", "laketail_c", "parquet_floor", 1.15, "the floor's time"),
    ("Log", "laketail_c", "ipc_floor", 1.2, "the floor's time"),
    ("A tail of twice the lake", "laketail_spilled", "laketail", 2, "the time, spilled"),
    (
        "The same in 16 buckets",
        "laketail_spilled_threads",
        "laketail_threads",
        2,
        "the time, spilled on 16 threads",
    ),
]
#: A door's own cost is lost in the noise of shorter reads.
LONG_READ_MS = 50


def verdicts(ms: Medians, cancels: Sequence[float], doors: Mapping[str, str]) -> list[list[str]]:
    """A row for each target whose workloads were run."""
    rows = []

    def judge(workload: str, target: str, measured: str, is_met: bool) -> None:
        rows.append([workload, target, measured, "met" if is_met else "**missed**"])

    for name in (name for name in FASTER if name in ms):
        for peer, wanted in FASTER[name].items():
            ratio = min(ms[name].get(reader, 1e99) for reader in PEERS[peer]) / ms[name]["laketail_c"]
            judge(name, f"{wanted:g}x {peer}", f"{ratio:.2f}x", ratio >= wanted)
    for name, reader, other, most, what in (row for row in WITHIN if row[0] in ms):
        ratio = ms[name][reader] / ms[name][other]
        judge(name, f"at most {most:g}x {what}", f"{ratio:.2f}x", ratio <= most)
    if (tenth := f"{MAIN}, a tenth of the rows") in ms:
        ratio = ms[MAIN]["laketail_c"] / ms[tenth]["laketail_c"]
        judge("Ten times the rows", "at most 11x the time", f"{ratio:.1f}x", ratio <= 11)
    if "Two buckets" in ms:
        ratio = ms["Two buckets"]["laketail"] / ms["Two buckets"]["laketail_threads"]
        judge("Two buckets on two threads", "1.8x one thread", f"{ratio:.2f}x", ratio >= 1.8)
    for door, label in list(doors.items())[1:]:
        long = [
            one
            for one in ms.values()
            if door in one and one["laketail"] >= LONG_READ_MS and "bare_driver" not in one
        ]
        ratios, most = (
            [one[door] / one["laketail"] for one in long],
            1.15 if door == "laketail_plugin" else 1.05,
        )
        if ratios:
            over = f"{sum(ratio > most for ratio in ratios)} of {len(ratios)} over"
            measured = f"{median(ratios):.2f}x; {over}, up to {max(ratios):.2f}x"
            judge(
                f"{label}, median of the reads over {LONG_READ_MS} ms",
                f"at most {most}x the Rust core's time",
                measured,
                median(ratios) <= most,
            )
    if cancels:
        judge("Cancelling, at worst", "100 ms", f"{max(cancels):.0f} ms", max(cancels) <= 100)
    others = [*(reader for readers in PEERS.values() for reader in readers), "java_arrow", "java_lookup"]
    lost = [
        name
        for name, one in ms.items()
        if any(one.get(peer, 1e99) < one.get("laketail_c", 0) for peer in others)
    ]
    judge("Every workload", "no peer is faster", "; ".join(lost) or "none is", not lost)
    return rows
