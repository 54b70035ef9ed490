"""A slip of the pen must not turn a guard off, and no error may show a secret."""

import adbc_driver_manager as adbc
import pyarrow as pa
import pytest

from hosts.adbc import connect, descriptors, query, read_partition
from hosts.c_abi import Code, Scanner
from support import ID_VALUE, assert_same_rows, doris_range, fails, plan_of
from test_cli import laketail
from test_driver_loading import sha256

SECRET = "tiger-Lily7"


@pytest.mark.parametrize("key", ["laketail.wher", "lake.deletion_file.pth", "driver_cheksum"])
def test_an_unknown_key_of_ours_is_refused_and_one_of_doris_is_not(host, cluster, orders, faulty, key):
    ranges = plan_of(host, cluster, orders).ranges
    for range_ in (ranges[0], ranges[-1], faulty.range(faulty.build())):
        with fails(Code.INVALID_INPUT, f"`{key}`"):
            Scanner(faulty.host).open({**range_, key: "x"})
    assert faulty.loads() == 0
    assert_same_rows(Scanner(host, {"time_zone": "UTC"}).rows(ranges), orders.rows)


def test_a_pin_that_matches_no_file_fails_every_load(faulty):
    path, settings = faulty.build(), faulty.home / "laketail.toml"
    with fails(Code.PERMISSION_DENIED, "libfalty.so"):
        Scanner(faulty.new_host(**{"driver_checksums.libfalty.so": sha256(path)})).open(faulty.range(path))
    assert faulty.loads() == 0
    settings.write_text(
        f'driver_dirs = ["{faulty.folder}"]\n[driver_checksums]\n"libfaulty.so" = "{sha256(path)}"'
    )
    report = laketail("driver", "check", path, LAKETAIL_CONFIG=str(settings)).stdout.decode()
    assert any("pinned by" in line and "libfaulty.so" in line for line in report.splitlines())


def test_a_descriptor_cannot_choose_where_the_readers_keys_go(cluster, orders):
    elsewhere = {"fluss.lake.paimon.s3.endpoint": "http://127.0.0.1:1"}
    with connect(cluster.uri, elsewhere) as planner:
        (descriptor,) = descriptors(planner, f"SELECT * FROM {orders.name}")
        assert b"127.0.0.1:1" in pa.input_stream(pa.py_buffer(descriptor[14:]), compression="zstd").read()
        assert_same_rows(read_partition(planner, descriptor), orders.rows)
    keys = {"AWS_ACCESS_KEY": "reader", "AWS_SECRET_KEY": SECRET, "AWS_TOKEN": SECRET}
    with (
        connect(cluster.uri, keys) as reader,
        pytest.raises(adbc.Error, match="descriptor sets.*s3.endpoint"),
    ):
        read_partition(reader, descriptor)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"AWS_TOKN: {SECRET}=", "did you mean `AWS_TOKEN`"),
        (f"{SECRET}=x", "unknown option"),
        (f"AWS_TOKEN {SECRET}=", "KEY=VALUE"),
        (f'AWS_TOKEN="{SECRET}', "quote"),
        (f"AWS_TOKEN={SECRET} # mine", "quotes"),
    ],
)
def test_an_error_in_an_option_file_gives_the_file_and_line_only(cluster, tmp_path, text, cause):
    (file := tmp_path / "options").write_text(f"# keys\n{text}\n")
    said = laketail("tables", cluster.uri, "--option-file", file, status=2).stderr.decode()
    assert f"line 2 of {file}" in said and cause in said and SECRET not in said


@pytest.mark.parametrize(
    "form", ["{}: {}", '{} = "{}"', "export {}='{}' # for tests", '"{}" = "{}",', "---\r\n  {}:  {}  \r\n"]
)
def test_option_files_as_people_save_them(cluster, orders, tmp_path, form):
    pairs = {"AWS_TOKEN": f"{SECRET}=", "fluss.union_read.mode": "disabled"}
    (file := tmp_path / "options").write_text("\n".join(form.format(*pair) for pair in pairs.items()))
    run = laketail("explain", cluster.uri, f"SELECT * FROM {orders.name}", "--option-file", file)
    assert b"mode: disabled" in run.stdout


@pytest.mark.parametrize("line", [f"password = {SECRET}", f'password = "{SECRET}"', f"{SECRET} x"])
def test_an_error_in_the_settings_does_not_quote_them(cluster, tmp_path, line):
    (file := tmp_path / "laketail.toml").write_text(f"\n{line}\n")
    said = laketail("tables", cluster.uri, status=2, LAKETAIL_CONFIG=str(file)).stderr.decode()
    assert str(file) in said and SECRET not in said


def test_a_stop_before_the_snapshots_end_is_refused(host, cluster):
    table = cluster.create(ID_VALUE, key=["id"], lake=False)
    table.put((1, 1), (2, 2), (3, 3))
    table.snapshot()
    (range_,) = plan_of(host, cluster, table).ranges
    with fails(Code.INVALID_INPUT, "snapshot"):
        Scanner(host).rows([{**range_, "fluss.log_start_offset": "1", "fluss.log_stop_offset": "1"}])


def test_what_is_gone_since_planning_is_stale(host, cluster):
    """On NOT_FOUND a BE skips the range, and the query succeeds without its rows."""
    table = cluster.create({"p": "STRING", **ID_VALUE}, partitioned_by=["p"])
    table.put(("a", 1, 1), ("b", 1, 1))
    table.tier()
    table.put(("a", 2, 2))
    ranges = plan_of(host, cluster, table).ranges
    (log,) = (range_ for range_ in ranges if range_["fluss.range_type"] == "LOG")
    with fails(Code.STALE, "bucket 7"):
        Scanner(host).rows([{**log, "fluss.bucket_id": "7"}])
    table.drop_partition({"p": "a"})
    with fails(Code.STALE):
        Scanner(host).rows([log])
    table.call("drop")
    for range_ in [*ranges, doris_range(cluster, table, "LOG", 0, 1)]:
        with fails(Code.STALE):
            Scanner(host).rows([range_])


def test_an_unknown_option_is_refused_unless_it_is_blank(cluster, orders):
    with connect(cluster.uri, {"laketail.filter_mod": " "}) as connection:
        assert query(connection, f"SELECT count(*) FROM {orders.name}") == [(len(orders.rows),)]
    with pytest.raises(adbc.Error, match="filter_mod"):
        connect(cluster.uri, {"laketail.filter_mod": "none"})
