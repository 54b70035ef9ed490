"""Log segments that only remote storage still holds."""

import random

import pytest

from cluster.proxy import FETCH, Proxy, inside
from hosts.c_abi import Code, Scanner
from support import (
    NOISE,
    ONE_LOCAL_SEGMENT,
    damage_file,
    doris_range,
    fails,
    plan_of,
    read,
    wait_until_remote,
    write_noise,
)


def remote_table(fragile, **options):
    table = fragile.create(NOISE, lake=False, properties=ONE_LOCAL_SEGMENT, **options)
    write_noise(table, 4)
    if table.key:
        table.snapshot()
    wait_until_remote(fragile, table)
    return table


def test_any_span_across_remote_and_local_segments_and_an_added_column(host, fragile):
    table, rng = fragile.create(NOISE, lake=False, properties=ONE_LOCAL_SEGMENT), random.Random(0)
    for start in range(0, 1000, 20):
        table.put(*((n, rng.randbytes(4000)) for n in range(start, start + 20)))
    table.add_column("note", "STRING")
    table.put((1000, b"", "new"))
    wait_until_remote(fragile, table)
    for start, stop in [(0, 1001), *(sorted(rng.sample(range(1001), 2)) for _ in range(20))]:
        range_ = doris_range(fragile, table, "LOG", start, stop, required_fields="note,n")
        assert Scanner(host).rows([range_]) == [(note, n) for n, _, note in table.rows[start:stop]]
    assert read(host, fragile, table) == table.rows


def test_a_change_log_in_remote_segments(host, fragile):
    table = remote_table(fragile, key=["n"])
    assert Scanner(host).rows([doris_range(fragile, table, "PK_TAIL", 0, len(table.rows))]) == table.rows


@pytest.mark.parametrize("damage", ["missing", "cut", "flipped"])
def test_a_damaged_segment_is_an_error_and_not_a_shorter_result(host, fragile, damage):
    table = remote_table(fragile)
    (file,) = (fragile.home / "remote/log/db").glob(f"{table.table}-*/0/*/{0:020}.log")
    damage_file(file, damage)
    with fails(Code.STALE if damage == "missing" else Code.CORRUPT, "offset [01]"):
        read(host, fragile, table)


def test_overlapping_segments_are_read_once_and_a_gap_is_an_error(host, fragile):
    table = remote_table(fragile)

    def with_segments(edit):
        def hook(request, ask):
            response = ask()
            for info in inside(response, 1, 2, 7):
                info[3] = edit(info[3])
            return response

        return hook

    with Proxy(fragile.address) as proxy:
        plan = plan_of(host, proxy, table)
        proxy.hooks[FETCH] = with_segments(
            lambda segments: [twice for one in segments for twice in (one, one)]
        )
        assert Scanner(host).rows(plan.ranges) == table.rows
        proxy.hooks[FETCH] = with_segments(lambda segments: segments[1:])
        with fails(Code.STALE, "offset 0 of bucket 0"):
            Scanner(host).rows(plan.ranges)
