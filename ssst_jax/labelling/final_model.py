"""The ordinary `ssst train`, as a command to copy or to run at a click."""

import hashlib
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
from ssst_jax.runtime.files import write_text


class FinalModel:
    def __init__(self, project: Project, flags: Sequence[str]) -> None:
        """`flags` name the source, and how it is read."""
        self._project, self._flags = project, flags
        self._process: subprocess.Popen[bytes] | None = None
        self._folder, self._trained_on = project.workdir, ""

    @property
    def is_training(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def command(self) -> str:
        return shlex.join(["ssst", *self._arguments(), f"--workdir={self._next_folder()}"])

    def train(self) -> None:
        if not any(case.marks for case in self._project.cases):
            raise UserError("There is nothing to learn from yet. Label a video first.")
        if self.is_training:
            return
        self._folder, self._trained_on = self._next_folder(), self._inputs()
        write_text(self._record(self._folder), self._trained_on)
        command = [sys.executable, "-m", "ssst_jax", *self._arguments()]
        with self._log(self._folder).open("wb") as log:
            self._process = subprocess.Popen(
                [*command, f"--workdir={self._folder}"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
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
        outdated = self._trained_on != self._inputs()
        return {"command": command, "state": state, "outdated": outdated, **facts}

    def _arguments(self) -> list[str]:
        project, extra = self._project, []
        if any(case.file.overrides and case.file.path.exists() for case in project.cases):
            extra.append(f"--labels={project.elsewhere}")
        if project.phases and not any("," in name for name in project.phases):
            extra.append(f"--phases={','.join(project.phases)}")
        own = "train", "--recipe=dinov2", "--all_videos"
        return [*own, *self._flags, *extra]

    def _inputs(self) -> str:
        """A checksum of the flags and of every recording's labels."""
        labels = [(case.name, case.refresh().revision) for case in self._project.cases]
        return hashlib.sha256(ascii((self._arguments(), labels)).encode()).hexdigest()

    def _next_folder(self) -> Path:
        """A new one for new labels, as `train` needs. For the same, a stopped run carries on."""
        folders = (self._project.workdir / f"model{number}" for number in itertools.count(1))
        used = list(itertools.takewhile(Path.exists, folders))
        if used and self._can_carry_on(used[-1]):
            return used[-1]
        return self._project.workdir / f"model{len(used) + 1}"

    def _can_carry_on(self, folder: Path) -> bool:
        refused = self._process and self._process.poll() == 1 and folder == self._folder
        record = self._record(folder)
        return not refused and record.exists() and record.read_text() == self._inputs()

    @staticmethod
    def _record(folder: Path) -> Path:
        return folder.with_suffix(".sha256")

    @staticmethod
    def _log(folder: Path) -> Path:
        return folder.with_suffix(".log")
