"""Puts all that `make install` installs into the wheel: the plugin, and its compiler and kernels if it has them."""

import subprocess
import sysconfig
import tempfile
from typing import Any

from hatchling.builders.config import BuilderConfig
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Make(BuildHookInterface[BuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.stage = tempfile.TemporaryDirectory()
        subprocess.run(["make", "install", f"DESTDIR={self.stage.name}", "PREFIX="], cwd=self.root, check=True)
        build_data["force_include"][f"{self.stage.name}/lib/weir"] = self.config["package"]
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.stage.cleanup()
