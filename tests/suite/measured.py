"""Runs a function in a fresh process, under a cap on memory, and says how far its resident memory rose."""

import multiprocessing
import re
import resource
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

MIB = 1 << 20
#: What a process may hold beside `memory_limit`.
SLACK = 48 * MIB
#: On address space that can be written to, of which Python and Arrow claim much and touch little.
CAP = 6 << 30


def _status(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10


def _run(function, arguments):
    resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))
    before = _status("RssAnon")
    result = function(*arguments)
    return result, _status("VmHWM") - _status("RssFile") - before


def measured(function, *arguments):
    """The function's result, and the bytes by which memory rose at its peak, less mapped code."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run, function, arguments).result()


def within(limit, function, *arguments):
    """The result of `function(limit, ...)`, which must keep to that limit."""
    result, peak = measured(function, limit, *arguments)
    assert peak <= limit + SLACK, f"{peak // MIB} MiB under a limit of {limit // MIB}"
    return result
