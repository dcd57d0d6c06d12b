"""Hatchling's build hook: puts the manifest's notebooks into the wheel, and nothing beside them."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CourseFilesHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # which finds notebooks/ in the checkout
            return
        manifest = runpy.run_path(str(Path(self.root, "lib/firstkernel/course/manifest.py")))
        for name in manifest["course_files"](solutions=True):
            if (path := Path(self.root, "notebooks", name)).is_file():
                build_data["force_include"][str(path)] = f"firstkernel/notebooks/{name}"
