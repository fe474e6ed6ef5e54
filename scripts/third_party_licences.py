#!/usr/bin/env python3
"""Prints the licences of all that is linked into the command and the library, for the target that cargo is set to."""

from __future__ import annotations

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

LICENCE_NAME = re.compile(r"(licen[cs]e|copying|copyright|notice)", re.IGNORECASE)
RULE = "=" * 100


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def linked_crates() -> list[dict[str, Any]]:
    """What cargo knows of each crate of other people's that is linked in."""
    tree = output_of("cargo", "tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    packages = json.loads(output_of("cargo", "metadata", "--locked", "--format-version=1"))["packages"]
    return [crate for crate in packages if crate["source"] and (crate["name"], f"v{crate['version']}") in linked]


def licence_files(crate: dict[str, Any]) -> list[Path]:
    """Those of the whole crate, since some crates carry a C library with a licence of its own."""
    folder = Path(crate["manifest_path"]).parent
    return sorted(path for path in folder.rglob("*") if LICENCE_NAME.match(path.name) and path.is_file())


def main() -> None:
    crates = linked_crates()
    print("OffloadKit's binaries contain Rust's standard library (MIT OR Apache-2.0) and these crates.\n")
    users_by_text: dict[str, list[str]] = {}
    for crate in crates:
        name = f"{crate['name']} {crate['version']}"
        authors = ", ".join(crate["authors"]) or "its contributors"
        print(f"{name}, by {authors}: {crate['license']}")
        for path in licence_files(crate):
            text = path.read_text(encoding="utf-8", errors="replace").strip()
            users_by_text.setdefault(text, []).append(name)
    if not users_by_text:
        sys.exit("no licence was found")

    for text, users in users_by_text.items():
        print(f"\n{RULE}\nFrom {', '.join(dict.fromkeys(users))}\n{RULE}\n\n{text}")


if __name__ == "__main__":
    main()
