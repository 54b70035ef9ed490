"""The driver of faults that real ones cannot be made to show."""

import subprocess

from hosts import ROOT
from hosts.c_abi import Host, Scanner
from servers import SITE_PACKAGES


class Faulty:
    """Builds the faulty driver into an allowed folder. No two tests build the same bytes."""

    def __init__(self, home):
        self.home, self.folder = home, home / "drivers"
        self.mark, self.journal = home / "mark", home / "journal"
        self.folder.mkdir()
        self.host = self.new_host()

    def new_host(self, **settings):
        return Host(**{"driver_dirs": str(self.folder), "stall_timeout": "20s", **settings})

    def build(self, name="libfaulty.so", **macros):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        macros = {"MARK": f'"{self.mark}"', "VALUE": 1, "ENTRY": "AdbcDriverInit", **macros}
        flags = [
            "-shared",
            "-fPIC",
            "-Wall",
            "-Wextra",
            "-Werror",
            *(f"-D{k}={v}" for k, v in macros.items()),
        ]
        source, headers = ROOT / "tests/servers/faulty_driver.c", SITE_PACKAGES / "adbc_driver_manager"
        subprocess.run(["cc", *flags, "-I", headers, source, "-o", path], check=True)
        return path

    def range(self, path, sql="one row", **extra):
        return {"driver_path": str(path), "uri": str(self.journal), "query_sql": sql, **extra}

    def read(self, path, **extra):
        return Scanner(self.host).rows([self.range(path, **extra)])

    def calls(self):
        return self.journal.read_text().splitlines() if self.journal.exists() else []

    def loads(self):
        return self.mark.read_text().count("loaded") if self.mark.exists() else 0
