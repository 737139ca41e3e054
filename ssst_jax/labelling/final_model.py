"""The ordinary `ssst train`, as a command to copy or to run at a click."""

import itertools
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ssst_jax.labelling.project import Project
from ssst_jax.runtime.errors import UserError


class FinalModel:
    def __init__(self, project: Project, flags: Sequence[str]) -> None:
        """`flags` name the source, and how it is read."""
        self._project, self._flags = project, flags
        self._process: subprocess.Popen[bytes] | None = None
        self._folder = self._free_folder()

    @property
    def is_training(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def command(self) -> str:
        return shlex.join(["ssst", *self._arguments(self._free_folder())])

    def train(self) -> None:
        if not any(case.marks for case in self._project.cases):
            raise UserError("There is nothing to learn from yet. Label a video first.")
        if self.is_training:
            return
        self._folder = self._free_folder()
        with self._log(self._folder).open("wb") as log:
            command = [sys.executable, "-m", "ssst_jax", *self._arguments(self._folder)]
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()

    def status(self) -> dict[str, Any]:
        """Once it has been started, that includes the last line that it printed."""
        command = f"cd {shlex.quote(str(Path.cwd()))}\n{self.command()}"
        if not self._process:
            return {"command": command, "state": "idle"}
        state = {None: "training", 0: "done"}.get(self._process.poll(), "failed")
        lines = re.findall(r"[^\r\n]+", self._log(self._folder).read_text(errors="replace"))
        facts = {"folder": shlex.quote(str(self._folder.absolute())), "line": "".join(lines[-1:])}
        return {"command": command, "state": state, **facts}

    def _arguments(self, folder: Path) -> list[str]:
        project, extra = self._project, []
        if any(case.file.overrides and case.file.path.exists() for case in project.cases):
            extra.append(f"--labels={project.elsewhere}")
        if project.phases and not any("," in name for name in project.phases):
            extra.append(f"--phases={','.join(project.phases)}")
        own = "train", "--recipe=dinov2", "--all_videos"
        return [*own, *self._flags, *extra, f"--workdir={folder}"]

    def _free_folder(self) -> Path:
        """Each model has its own, since a workdir holds one set of labels."""
        folders = (self._project.workdir / f"model{number}" for number in itertools.count(1))
        return next(f for f in folders if not f.exists() and not self._log(f).exists())

    @staticmethod
    def _log(folder: Path) -> Path:
        return folder.with_suffix(".log")
