"""Has make build the package for a wheel.

WEIR_MAKE_ARGS adds to make's arguments, as in "WITHOUT='hip mpi'", or "BUILD=build" to reuse a build folder.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.config import BuilderConfig
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Loading this file has just left its bytecode in the user's source tree.
shutil.rmtree(Path(__file__).with_name("__pycache__"), ignore_errors=True)


def weir_version() -> str:
    header = Path(__file__).parents[2] / "include/weir/version.h"
    return ".".join(re.findall(r"define WEIR_VERSION_[A-Z]+ (\d+)", header.read_text()))


class Make(BuildHookInterface[BuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="weir-wheel-")
        folder = self.scratch.name
        command = ["make", f"-j{len(os.sched_getaffinity(0))}", f"BUILD={folder}/build", f"PYTHON={sys.executable}"]
        given = shlex.split(os.environ.get("WEIR_MAKE_ARGS", ""))
        environment = os.environ | {"WHEEL_FOLDER": folder}
        # Debug information would only be stripped. But other flags would rebuild all of a folder that is reused.
        if not any(each.startswith("BUILD=") for each in given):
            environment.setdefault("CFLAGS", "-O2")
        subprocess.run([*command, *given, "python-wheel-files"], cwd=self.root, env=environment, check=True)
        build_data["force_include"][f"{folder}/weir"] = "weir"
        build_data["pure_python"] = False
        build_data["tag"] = f"cp311-abi3-{sysconfig.get_platform().replace('-', '_')}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()
