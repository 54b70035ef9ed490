"""A plan as one stream, through the C ABI."""

import pytest

from hosts.c_abi import Code, Host, rows_of
from support import assert_same_rows, fails, wait_until


@pytest.mark.parametrize("threads", [1, 3])
def test_a_statement_is_one_result(host, cluster, orders, threads):
    def read(columns, rest=""):
        return rows_of(
            host.query(cluster.uri, f"SELECT {columns} FROM {orders.name} {rest}", threads).read_all()
        )

    assert_same_rows(read("*"), orders.rows)
    assert read("COUNT(*)") == read("COUNT(*)", "LIMIT 1") == [(len(orders.rows),)]
    assert read("COUNT(*)", "LIMIT 0") == read("*", "LIMIT 0") == []
    some = set(read("*", "LIMIT 700"))
    assert len(some) == 700 and some <= set(orders.rows)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_failed_stream_never_passes_for_a_finished_one(cluster, orders, threads):
    host = Host()
    stream = host.query(
        cluster.uri, f"SELECT * FROM {orders.name}", threads, {"laketail.force_panic": "next"}
    )
    for _ in range(2):
        with pytest.raises(OSError, match="panic"):
            stream.read_all()


@pytest.mark.parametrize("threads", [1, 3])
def test_a_stream_that_is_released_early_gives_all_back(cluster, orders, threads):
    host = Host()
    memory = host.observe_memory()
    stream = host.query(cluster.uri, f"SELECT * FROM {orders.name}", threads)
    assert stream.read_next_batch().num_rows and memory.peak
    stream.close()
    host.close()
    wait_until(lambda: memory.in_use == 0)


def test_no_threads_is_an_error(host, cluster, orders):
    with fails(Code.INVALID_INPUT, "at least 1"):
        host.query(cluster.uri, f"SELECT * FROM {orders.name}", 0)
