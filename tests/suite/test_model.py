"""Random writes, tiering rounds and snapshots, read back in random ways, against a model of the writes."""

import datetime as dt
import random
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from cluster import COMPACTED
from hosts.c_abi import Scanner, rows_of
from support import DISABLED, REQUIRED, assert_same_rows, plan_of

EPOCH = dt.datetime(1970, 1, 1)
LETTERS = "aZ é€😀\uffee"

#: For each type, a key from a number between -100 and 100, on both sides of zero.
VALUES = {
    "BOOLEAN": lambda n: n > 0,
    "TINYINT": lambda n: n,
    "SMALLINT": lambda n: n * 300,
    "INT": lambda n: n * 20_000_003,
    "BIGINT": lambda n: n * (2**56 + 1),
    "STRING": lambda n: "".join(LETTERS[int(digit)] for digit in f"{n + 100:o}".replace("7", "00")) * (n % 4),
    "BYTES": lambda n: bytes([n % 256]) * (n % 11),
    "BINARY(2)": lambda n: (n * 300).to_bytes(2, signed=True),
    "DECIMAL(10, 2)": lambda n: Decimal(n * 1001) / 100,
    "DECIMAL(30, 4)": lambda n: Decimal(n * 10**22 + 1) / 10**4,
    "DATE": lambda n: EPOCH.date() + dt.timedelta(days=n * 99),
    "TIME(3)": lambda n: (EPOCH + dt.timedelta(milliseconds=n * 1234)).time(),
    "TIMESTAMP(0)": lambda n: EPOCH + dt.timedelta(seconds=n * 99_999),
    "TIMESTAMP(6)": lambda n: EPOCH + dt.timedelta(days=1, microseconds=n * 37),
    "TIMESTAMP_LTZ(3)": lambda n: EPOCH.replace(tzinfo=dt.UTC) + dt.timedelta(milliseconds=n * 7),
    "TIMESTAMP(9)": lambda n: EPOCH + dt.timedelta(days=9, microseconds=n),
}
KEYS = [
    *([kind] for kind in VALUES),
    ["INT", "INT"],
    ["BIGINT", "DATE", "SMALLINT"],
    ["STRING", "BIGINT"],
    ["DECIMAL(30, 4)", "BOOLEAN", "BYTES"],
]


def write_round(rng, table, kinds):
    spread = 100 if len(kinds) == 1 else 4
    changes = []
    for _ in range(rng.choice([1, 30, 300])):
        key = tuple(VALUES[kind](rng.randint(-spread, spread)) for kind in reversed(kinds))
        row = (
            rng.choice("xy"),
            *key,
            rng.getrandbits(40),
            rng.choice([None, "", "text" * rng.randint(1, 12)]),
        )
        changes.append(("delete" if rng.random() < 0.25 else "upsert", row))
    table.write(changes)


def read_shuffled(rng, host, ranges):
    """On three scanners at once, with a batch size that keeps changing."""

    def read_share(share, rng):
        scanner, rows, size = Scanner(host), [], 1
        scanner.set_batch_rows(size)
        for batch in scanner.batches(share):
            assert 0 < batch.num_rows <= size
            rows += rows_of(batch)
            scanner.set_batch_rows(size := rng.choice([1, 2, 3, 10, 100, 4064]))
        return rows

    ranges = rng.sample(ranges, len(ranges))
    with ThreadPoolExecutor() as pool:
        shares = [pool.submit(read_share, ranges[n::3], random.Random(rng.random())) for n in range(3)]
        return [row for share in shares for row in share.result()]


@pytest.mark.parametrize("seed", range(len(KEYS)), ids=lambda seed: "+".join(KEYS[seed]))
def test_rows_equal_the_models(host, cluster, seed):
    rng, kinds = random.Random(seed), KEYS[seed]
    # The key's columns stand in the table in the opposite order.
    key = {f"k{position}": kind for position, kind in enumerate(kinds)}
    columns = {"p": "STRING", **dict(reversed(key.items())), "n": "BIGINT", "s": "STRING"}
    partitioned_by = ["p"] if seed % 2 else []
    table = cluster.create(
        columns,
        key=[*partitioned_by, *key],
        partitioned_by=partitioned_by,
        buckets=rng.randint(1, 3),
        system_columns=rng.random() < 0.5,
        properties=COMPACTED if seed % 7 == 3 else {},
    )
    table.put(("x", *(VALUES[kind](1) for kind in reversed(kinds)), 0, None))
    table.tier()

    planned = []
    for _ in range(5):
        write_round(rng, table, kinds)
        picked = rng.choices(range(len(columns)), k=rng.randint(1, 3))
        for names, positions in (
            ("*", range(len(columns))),
            (", ".join(list(columns)[n] for n in picked), picked),
        ):
            expected = [tuple(row[n] for n in positions) for row in table.rows]
            planned += [
                (plan_of(host, cluster, table, names, mode), expected) for mode in (REQUIRED, DISABLED)
            ]
        if rng.random() < 0.75:
            table.tier()
        if rng.random() < 0.4:
            table.snapshot()

    # Every plan but the last is read after later writes, tiering rounds and snapshots.
    for plan, expected in planned:
        assert_same_rows(read_shuffled(rng, host, plan.ranges), expected)
