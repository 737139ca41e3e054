"""Writes a stage's metrics, as JSON lines and for TensorBoard, whose writer is slow to import."""

import contextlib
import json
import os
import time

from tensorboardX import summary
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog

from ssst_jax.runtime import buckets, files, leases
from ssst_jax.runtime.processes import briefly_on_lead, is_lead, on_lead
from ssst_jax.store.stage_folder import LogRow, StageFolder

_FLUSH_SECONDS = 5


class MetricLog:
    """Continues a stage's logs from a step, dropping whatever was logged after it.

    `metrics.jsonl` is replaced whole: a crash cannot tear a line, and buckets cannot append.
    """

    def __init__(self, folder: StageFolder, step: int) -> None:
        self._path, self._flushed = folder.log, time.monotonic()
        self._open(folder, step)

    @on_lead
    def _open(self, folder: StageFolder, step: int) -> None:
        self._lines = [json.dumps(row) + "\n" for row in folder.read_log(step)]
        self._tensorboard, self._opened = files.resolved(folder.tensorboard), contextlib.ExitStack()
        self._local = self._tensorboard
        if files.on_bucket(self._tensorboard):
            self._local = self._opened.enter_context(files.scratch())
        self._local.mkdir(parents=True, exist_ok=True)
        prefix = os.fspath(self._local / "events")
        self._board = EventsWriter(prefix, filename_suffix=f".{time.time_ns()}")
        self._opened.callback(self._board.close)
        self._event(step + 1, session_log=SessionLog(status=SessionLog.START))  # Hides later steps.

    @briefly_on_lead
    def write(self, step: int, metrics: LogRow, flush: bool) -> None:
        self._lines.append(json.dumps({"step": step, **metrics}) + "\n")
        for name, value in metrics.items():
            self._event(step, summary=summary.scalar(name, value))
        if flush or time.monotonic() > self._flushed + _FLUSH_SECONDS:
            leases.confirm()
            files.write_text(self._path, "".join(self._lines))
            self._board.flush()
            if self._local != self._tensorboard:
                for events in self._local.iterdir():
                    buckets.upload(events, self._tensorboard / events.name)
            self._flushed = time.monotonic()

    def close(self) -> None:
        if is_lead():
            self._opened.close()

    def _event(self, step: int, **content: object) -> None:
        self._board.write_event(Event(wall_time=time.time(), step=step, **content))
