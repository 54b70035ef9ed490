"""The manual's samples run, and its links and lists are true."""

import re

import pyarrow.parquet as pq

from cluster.shop import paid_total
from hosts import JARS, LIBRARY, ROOT
from hosts.c_abi import rows_of
from hosts.manual import URI, run_java_sample, run_python_sample, run_shell, sample, samples
from support import assert_same_rows

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_a_test_runs_each_sample_of_the_readme():
    tests = "".join(file.read_text() for file in ROOT.glob("tests/**/*.py"))
    starts = tuple(re.findall(r'\bsample\("([^"]+)"(?!, "docs)', tests))
    assert [text for text in samples("README.md") if not text.startswith(starts)] == []


def test_the_readmes_make_targets_are_those_that_are_run():
    """`make test` is what runs this. The demo has a test of its own, and `make dist-check` makes `dist`."""
    assert re.findall(r"^make (\S+)", sample("make demo"), re.M) == ["demo", "test", "dist"]
    commands = run_shell("make --dry-run demo test dist", ROOT)
    assert all(command in commands for command in ("tests/demo.py", "pytest", "package/tarball.py"))


def test_the_readmes_commands(cluster, shop, tmp_path):
    printed = run_shell(sample("laketail tables", uri=cluster.uri), tmp_path)
    assert re.search(r"\| shop +\| orders", printed) and re.search(r"\| id +\| BIGINT", printed)
    assert len(re.findall(r"\| \d+ +\| (open|paid)", printed)) == 10
    assert_same_rows(rows_of(pq.read_table(tmp_path / "orders.parquet")), shop.rows)


def test_the_readmes_python(cluster, shop, tmp_path):
    run_shell(sample("mkdir -p ~/.config"), tmp_path, HOME=tmp_path)
    assert run_python_sample(cluster.uri, tmp_path, HOME=tmp_path) == f"{paid_total(shop)}\n"


def test_the_readmes_cpp(cluster, shop, tmp_path):
    (tmp_path / "main.cpp").write_text(sample("#include", uri=cluster.uri))
    script = f"c++ -std=c++17 -Wall -Werror -I{ROOT}/include main.cpp {LIBRARY} && ./a.out"
    assert run_shell(script, tmp_path, LD_LIBRARY_PATH=LIBRARY.parent) == f"{len(shop.rows)} rows\n"


def test_the_java_sample(cluster, shop, tmp_path):
    assert run_java_sample(JARS, cluster.uri, tmp_path) == {f"{n}\t{status}" for n, status, _ in shop.rows}


def test_the_examples_in_the_help(cluster, shop, tmp_path):
    texts = [
        run_shell(f"laketail {command} --help", tmp_path) for command in ("", "query", "scan", "completions")
    ]
    printed = run_shell(
        "".join(text.split("Examples:")[1] for text in texts).replace(URI, cluster.uri), tmp_path
    )
    assert printed.count('"status":') == len(shop.rows)
    assert {file.name for file in tmp_path.iterdir()} == {"orders.parquet", "orders.csv", "ranges.jsonl"}


def test_the_page_on_the_command_line_has_every_command_and_flag(tmp_path):
    page = (ROOT / "docs/command-line.md").read_text()
    commands = re.findall(r"^  (\w+)  ", run_shell("laketail --help", tmp_path), re.M)
    assert set(re.findall(r"^\| `laketail (\w+)", page, re.M)) == set(commands) - {"help"}
    flags = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", run_shell("laketail query -h", tmp_path), re.M)
    assert set(re.findall(r"^\| `(--[\w-]+)", page, re.M)) == set(flags) - {"--help"}


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
