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
#: What a library may use if the process has it: newer parts of glibc, and the compiler's own.
OPTIONAL = re.compile(r"copy_file_range|getentropy|getrandom|gettid|statx|__\w+|_ITM_\w+|laketail_absent_\w+")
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


def _symbols(file: Path, *flags: str) -> str:
    return _printed("nm", "--extern-only" if file.suffix == ".a" else "--dynamic", *flags, file)


def exports(file: Path) -> set[str]:
    return set(re.findall(r"^[0-9a-f]+ \w (\S+)$", _symbols(file, "--defined-only"), re.M))


def hooks(file: Path) -> list[str]:
    """The functions that it would call if its host had them."""
    weak = re.findall(r" w (\w+)$", _symbols(file, "--undefined-only"), re.M)
    return [name for name in weak if not OPTIONAL.fullmatch(name)]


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
        # A program has no host.
        *(f"would call a host's {name}" for name in hooks(file) if wanted_exports),
        *(f"exports {name}" for name in sorted(exported - wanted_exports)),
        *(f"does not export {name}" for name in sorted(wanted_exports - exported)),
    ]
    return [f"{file.name} {fault}" for fault in found]
