"""Hatchling's build hook, which adds the files that the course's manifest lists to the wheel."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CourseFilesHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # an editable install reads notebooks/ in the checkout
            return
        manifest = runpy.run_path(str(Path(self.root, "lib/firstkernel/course/manifest.py")))
        for name in manifest["course_files"](solutions=True):
            if (path := Path(self.root, "notebooks", name)).is_file():
                build_data["force_include"][str(path)] = f"firstkernel/notebooks/{name}"
