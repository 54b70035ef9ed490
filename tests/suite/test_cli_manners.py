"""The command line as people expect one to behave."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess
import termios

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hosts import PROGRAM
from hosts.manual import run_shell
from servers import free_port
from support import ID_VALUE, doris_range, wait_until
from test_cli import json_rows, laketail
from test_types import COLUMNS


def test_tables(cluster, orders, shop):
    listed = json_rows(laketail("tables", cluster.uri, "-f", "json").stdout)
    assert listed == sorted(listed) and {("db", orders.table), ("shop", "orders")} <= set(listed)
    assert laketail("tables", cluster.uri, "shop", "-f", "csv").stdout == b"database,table\nshop,orders\n"


def test_describe_gives_the_declared_types_and_keys(cluster):
    table = cluster.create(COLUMNS, lake=False)
    described = json_rows(laketail("describe", cluster.uri, table.name, "-f", "json").stdout)
    # Fluss makes the keys of a map NOT NULL.
    declared = {
        name: re.sub(r"(MAP<\w+)", r"\1 NOT NULL", kind.replace("`", "")) for name, kind in COLUMNS.items()
    }
    assert {name: kind for name, kind, _, _ in described} == declared
    columns = {"p": "STRING", "a": "INT", "b": "INT", "v": "TIMESTAMP(2)"}
    table = cluster.create(columns, key=["p", "a", "b"], partitioned_by=["p"], bucket_key=["a"], lake=False)
    assert json_rows(laketail("describe", cluster.uri, f' `db`."{table.table}"', "-f", "json").stdout) == [
        ("p", "STRING", False, "primary, partition"),
        ("a", "INT", False, "primary, bucket"),
        ("b", "INT", False, "primary"),
        ("v", "TIMESTAMP(2)", True, ""),
    ]


@pytest.mark.parametrize(
    ("command", "status", "meant"),
    [
        ("query|SELECT amuont FROM shop.orders", 4, "amount"),
        ("query|SELECT id FROM shop.orders WHERE staus = ''", 4, "status"),
        ("query|SELECT * FROM shop.order", 4, "shop.orders"),
        ("query|SELECT * FROM Shop.ORDERS", 4, "shop.orders"),
        ("describe|shpo.orders", 4, "shop.orders"),
        ("verify|shop.oders", 4, "shop.orders"),
        ("tables|shops", 4, "shop"),
        ("tables|--option=fluss.unionread.mode=auto", 2, "fluss.union_read.mode"),
        ("tables|--option=aws_endpoint=x", 2, "AWS_ENDPOINT"),
        ("tables|--fromat=csv", 2, "--format"),
        ("query|SELECT * FROM shop.customers", 4, None),
    ],
)
def test_a_misspelt_name_gets_a_suggestion(cluster, shop, command, status, meant):
    name, argument = command.split("|")
    said = laketail(name, cluster.uri, argument, status=status).stderr.decode()
    assert re.findall(r"(?:did you mean `|similar argument exists: ')([^`']+)", said) == [meant] * bool(meant)


def test_each_kind_of_failure_has_its_own_status(cluster, orders, tmp_path):
    sql = f"SELECT * FROM {orders.name}"
    plan = laketail("plan", cluster.uri, sql).stdout
    laketail("query", cluster.uri, sql, "--output", tmp_path / "no/such/folder.csv", status=1)
    laketail("query", cluster.uri, "SELECT FROM", status=2)
    laketail("driver", "check", "/bin/sh", status=5)
    laketail("tables", f"fluss://127.0.0.1:{free_port()}", status=6)
    laketail("scan", stdin=re.sub(rb'(created_ms":")\d+', rb"\g<1>1", plan), status=7)
    (tmp_path / "cut.parquet").write_bytes(b"PAR1")
    cut = {"fluss.range_type": "LAKE", "lake.table_path": str(cluster.lake_folder(orders))}
    cut |= {"lake.file.path": str(tmp_path / "cut.parquet"), "lake.file.schema_id": 0}
    laketail("scan", stdin=json.dumps(cut).encode(), status=8)
    laketail("scan", "--option=fluss.union.max_tail_rows=1", stdin=plan, status=9)
    laketail("query", cluster.uri, f"SELECT max(id) FROM {orders.name}", status=10)


def test_the_format_follows_the_extension_unless_it_is_named(cluster, shop, tmp_path):
    def written(name, *flags, status=0):
        sql = "SELECT id FROM shop.orders WHERE id = 1"
        laketail("query", cluster.uri, sql, "-o", tmp_path / name, *flags, status=status)
        return tmp_path / name

    assert written("a.CSV").read_text() == written("a.json", "--format=csv").read_text() == "id\n1\n"
    assert written("a.jsonl").read_text() == '{"id":1}\n'
    assert pq.read_table(written("a.b.parquet")).to_pylist() == [{"id": 1}]
    assert pa.ipc.open_stream(written("a.arrow").read_bytes()).read_all().to_pylist() == [{"id": 1}]
    assert "| 1  |" in written("a").read_text()
    assert not written("a.xlsx", status=2).exists()


def test_the_table_format_escapes_what_a_terminal_would_obey(cluster):
    table = cluster.create({"na\x1bme": "STRING", "list": "ARRAY<STRING>"}, lake=False)
    table.put(("\x1b[2J\r\n\t\x9b\u202e é", ["\x07"]), (None, None))
    lines = laketail("query", cluster.uri, f"SELECT * FROM {table.name}").stdout.decode().split("\n")
    assert [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if "|" in line] == [
        [r"na\u{1b}me", "list"],
        [r"\u{1b}[2J\r\n\t\u{9b}\u{202e} é", r"[\u{7}]"],
        ["NULL", "NULL"],
    ]


def test_a_password_from_the_environment_or_a_file(fragile, tmp_path):
    tables = ["tables", f"fluss://{fragile.addresses['CLIENT']}"]
    (password := tmp_path / "password").write_bytes(b"\xef\xbb\xbfhunter2\r\n")
    login = "fluss.client.security.sasl."
    (options := tmp_path / "options").write_text(
        f"# ann\r\n\r\n{login}username = ann\r\n{login}password=hunter2\r\n"
    )
    laketail(*tables, LAKETAIL_USER="ann", LAKETAIL_PASSWORD="hunter2")
    assert b"hunter3" not in laketail(*tables, "--user=ann", LAKETAIL_PASSWORD="hunter3", status=5).stderr
    laketail(*tables, "--user=ann", "--password-file", password, LAKETAIL_PASSWORD="hunter3")
    laketail(*tables, "--option-file", options, LAKETAIL_USER="bob", LAKETAIL_PASSWORD="hunter3")
    laketail(*tables, "--option-file", options, "--user=bob", status=5)
    said = laketail(*tables, "--option-file", password, status=2).stderr
    assert b"line 1" in said and b"hunter2" not in said


def test_bash_completes_commands_and_values(tmp_path):
    script = """source <(laketail completions bash)
        COMP_WORDS=(laketail desc) COMP_CWORD=1; _laketail laketail desc laketail; echo "${COMPREPLY[@]}"
        COMP_WORDS=(laketail query -f p) COMP_CWORD=3; _laketail laketail p -f; echo "${COMPREPLY[@]}" """
    assert run_shell(script, tmp_path).split() == ["describe", "parquet"]


@pytest.fixture
def export(cluster, tmp_path):
    """Starts an export that has its first row, and then waits until the log gets a second."""
    table = cluster.create(ID_VALUE, lake=False)
    table.put((1, 1))
    (tmp_path / "out").mkdir()
    (tmp_path / "ranges").write_text(json.dumps(doris_range(cluster, table, "LOG", 0, 3)))

    @contextlib.contextmanager
    def start(stderr, *prefix):
        command = [
            *prefix,
            PROGRAM,
            "scan",
            tmp_path / "ranges",
            "--batch-rows=1",
            "-o",
            tmp_path / "out/rows.csv",
        ]
        with subprocess.Popen(command, stderr=stderr, env={**os.environ, "TERM": "xterm"}) as process:
            try:
                wait_until(lambda: any((tmp_path / "out").iterdir()))
                yield process, table
            finally:
                process.kill()

    return start


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_export_ends_quietly_and_leaves_no_file(export, tmp_path, sent):
    with export(subprocess.PIPE, "env", "--default-signal") as (process, _):
        assert not (tmp_path / "out/rows.csv").exists()
        process.send_signal(sent)
        assert (process.stderr.read(), process.wait()) == (b"", -sent)
    assert list((tmp_path / "out").iterdir()) == []


def test_an_ignored_hangup_stays_ignored(export, tmp_path):
    with export(subprocess.PIPE, "env", "--ignore-signal=HUP") as (process, table):
        process.send_signal(signal.SIGHUP)
        table.put((2, 2), (3, 3))
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert (tmp_path / "out/rows.csv").read_text() == "id,v\n1,1\n2,2\n3,3\n"


def test_a_long_export_shows_progress_on_a_terminal_and_then_clears_it(export):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    shown = b""
    with export(terminal) as (process, table), open(screen, "rb", buffering=0) as reader:
        os.close(terminal)
        while b"1 rows" not in shown:
            shown += reader.read(4096)
        table.put((2, 2), (3, 3))
        assert process.wait() == 0
        with contextlib.suppress(OSError):
            while more := reader.read(4096):
                shown += more
    assert b" 0% 1 rows" in shown and shown.endswith(b"\x1b[2K")
