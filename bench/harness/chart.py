"""The headline chart."""

from targets import MAIN, Medians

WORKLOADS = [MAIN, "Uncompacted lake + 10% tail", "Compacted lake + 1% tail", "KV snapshot + 1% tail", "Log"]
OURS, NATIVE, JAVA = "#0b6e4f", "#8aa1b1", "#c9b38c"
BARS = {
    "laketail_c": ("laketail", OURS),
    "paimon": ("paimon crate, no tail", NATIVE),
    "duckdb": ("DuckDB, no tail", NATIVE),
    "fluss_rs": ("fluss-rs", NATIVE),
    "java": ("Fluss's Java client", JAVA),
}
LEFT, LONGEST, ROW = 170, 440, 20


def svg(ms: Medians) -> str:
    """Each workload has its own scale."""
    parts, y = [], 8
    for name in (name for name in WORKLOADS if name in ms):
        times = {reader: ms[name][reader] for reader in BARS if reader in ms[name]}
        parts.append(f'<text x="10" y="{y + 20}" font-weight="bold">{name}</text>')
        y += ROW + 8
        for reader, time in times.items():
            (label, colour), width = BARS[reader], round(LONGEST * time / max(times.values()))
            ratio = "" if colour == OURS else f" ({time / times['laketail_c']:.1f}x)"
            parts.append(
                f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{label}</text>'
                f'<rect x="{LEFT}" y="{y}" width="{width}" height="{ROW - 4}" fill="{colour}"/>'
                f'<text x="{LEFT + width + 6}" y="{y + 13}">{time:.0f} ms{ratio}</text>'
            )
            y += ROW
    size = f'width="{LEFT + LONGEST + 130}" height="{y + 10}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
