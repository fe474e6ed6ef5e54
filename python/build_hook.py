"""Builds the library and the command with cargo, and puts them in the wheel."""

from __future__ import annotations

import os
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CargoHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=self.root, check=True)
        built = Path(self.root, os.environ.get("CARGO_TARGET_DIR", "target"), "release")
        build_data["force_include"][str(built / "liboffloadkit.so")] = "offloadkit/liboffloadkit.so"
        build_data["shared_scripts"][str(built / "offloadkit")] = "offloadkit"
        # Nothing links against Python, so one wheel serves every version of it.
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
