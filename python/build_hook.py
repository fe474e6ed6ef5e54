"""Builds the library and the command with cargo, and puts them in the wheel."""

from __future__ import annotations

import os
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# With the library, these are what `offloadkit run` needs.
STAND_INS = (
    "libamd_comgr.so.3",
    "libhiprtc.so.6",
    "libhiprtc.so.7",
    "libLLVMOffload.so.23.1",
    "liboffloadkit_auditor.so",
)

# scripts/release puts this beside what cargo builds.
LICENCES = "THIRD-PARTY-LICENSES.txt"


class CargoHook(BuildHookInterface):  # type: ignore[type-arg]
    """The hook that pyproject.toml names for wheels."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Runs before hatchling gathers the wheel's files, and adds cargo's to them."""
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=self.root, check=True)

        target_folder = os.environ.get("CARGO_TARGET_DIR", "target")
        built = Path(self.root, target_folder, os.environ.get("CARGO_BUILD_TARGET", ""), "release")
        library = str(built / "liboffloadkit.so")
        command = str(built / "offloadkit")
        build_data["force_include"][library] = "offloadkit/liboffloadkit.so"
        for name in STAND_INS:
            build_data["force_include"][str(built / "stand-in" / name)] = f"offloadkit/{name}"
        header = "include/offloadkit_kernel.h"
        build_data["force_include"][str(Path(self.root, header))] = f"offloadkit/{header}"
        build_data["shared_scripts"][command] = "offloadkit"
        if (built / LICENCES).exists():
            build_data["force_include"][str(built / LICENCES)] = f"offloadkit/{LICENCES}"

        # Nothing links against Python, so one wheel serves every version of it.
        platform = sysconfig.get_platform().replace("-", "_")
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform}"
