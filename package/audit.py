"""Refuses a binary that a BE's host could not load, or that exports what is not laketail's."""

import os
import re
import subprocess
from collections.abc import Set
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
#: The oldest that Doris supports.
GLIBC = "2.17"
GLIBC_FILES = re.compile(r"lib(c|m|dl|pthread|rt|util)\.so\.\d+|ld-linux-[\w-]+\.so\.\d+")
#: A static library leaves it out, since other drivers in the same program would have it too.
COMMON_ENTRY_POINT = "AdbcDriverInit"


def entry_points() -> set[str]:
    """What the C header and the Java class declare, and ADBC's two."""
    header = (ROOT / "include/laketail.h").read_text()
    java = (ROOT / "ffi/java/src/main/java/laketail/internal/Native.java").read_text()
    natives = {f"Java_laketail_internal_Native_{name}" for name in re.findall(r" native \S+ (\w+)\(", java)}
    return {*re.findall(r"\b(laketail_\w+)\(", header), *natives, COMMON_ENTRY_POINT, "AdbcLaketailInit"}


def _printed(*command: str | Path) -> str:
    return subprocess.run(
        command, check=True, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"}
    ).stdout


def exports(file: Path) -> set[str]:
    table = "--extern-only" if file.suffix == ".a" else "--dynamic"
    return set(re.findall(r"^[0-9a-f]+ \w (\S+)$", _printed("nm", "--defined-only", table, file), re.M))


def _is_old_enough(version: str) -> bool:
    if not re.fullmatch(r"GLIBC_[\d.]+", version):
        return False
    needed, oldest = ([int(part) for part in text.split(".")] for text in (version[6:], GLIBC))
    return needed <= oldest


def faults(file: Path, wanted_exports: Set[str]) -> list[str]:
    dynamic = _printed("readelf", "--wide", "--dynamic", "--version-info", file)
    versions = set(re.findall(r"Name: (\S+) +Flags:", dynamic))
    libraries = re.findall(r"\((?:NEEDED|RPATH|RUNPATH)\).*\[(.*)\]", dynamic)
    exported = exports(file)
    found = [
        *(f"needs the symbol version {name}" for name in sorted(versions) if not _is_old_enough(name)),
        *(f"depends on {name}" for name in libraries if not GLIBC_FILES.fullmatch(name)),
        *(f"exports {name}" for name in sorted(exported - wanted_exports)),
        *(f"does not export {name}" for name in sorted(wanted_exports - exported)),
    ]
    return [f"{file.name} {fault}" for fault in found]
