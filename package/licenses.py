"""The licences of the crates in the binaries, and of the C code that those bundle."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path

from audit import ROOT
from binaries import PACKAGES, TARGET

LICENCE_FILE = re.compile(r"(licen[cs]e|copying|copyright|notice|unlicense)(?!.*\.(rs|h|c|pl|py)$)", re.I)
PREAMBLE = """laketail's binaries hold the Rust standard library (MIT OR Apache-2.0), LLVM's libunwind
(Apache-2.0 WITH LLVM-exception), and these crates. Their licence texts follow the list.
The jars in java/lib are as published: SLF4J is under the MIT licence, and the others under Apache-2.0.
"""


def _cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments], cwd=ROOT, text=True)


def text() -> str:
    tree = _cargo("tree", *PACKAGES, f"--target={TARGET}", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = set(re.findall(r"^(\S+) v(\S+)", tree, re.M))
    crates = json.loads(_cargo("metadata", "--locked", "--format-version=1", f"--filter-platform={TARGET}"))
    listed, users = [], defaultdict[str, list[str]](list)
    for crate in crates["packages"]:
        # OpenSSL's source comes as a build dependency, and ends up in the binaries all the same.
        if crate["source"] and (
            (crate["name"], crate["version"]) in linked or crate["name"] == "openssl-src"
        ):
            name, folder = f"{crate['name']} {crate['version']}", Path(crate["manifest_path"]).parent
            listed.append(f"{name}: {crate['license'] or 'see below'}")
            for file in sorted([*folder.glob("*"), *folder.glob("*/*")]):
                if file.is_file() and LICENCE_FILE.match(file.name):
                    users[file.read_text(errors="replace").strip()].append(name)
    texts = (f"{'=' * 79}\n{', '.join(dict.fromkeys(names))}\n\n{body}\n" for body, names in users.items())
    return "\n".join([PREAMBLE, *listed, "", *texts])
