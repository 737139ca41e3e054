"""Decodes each recording into the frame cache that `train` uses, the one in view first."""

import contextlib

from ssst_jax.labelling.case import Case
from ssst_jax.labelling.project import Project
from ssst_jax.labelling.worker import Worker
from ssst_jax.runtime import locks
from ssst_jax.runtime.errors import UserError

_AHEAD = 2  # Decoded recordings that may wait for the encoder, which needs the cores more.


class Decoder(Worker):
    def __init__(self, project: Project, encoder: Worker) -> None:
        super().__init__()
        self._project, self._encoder = project, encoder

    def step(self) -> bool:
        if not (case := self._most_urgent()):
            return False
        with contextlib.ExitStack() as held:
            try:
                held.enter_context(locks.exclusive(self._project.source.cache.folder))
            except UserError:  # Another run is decoding, and may do this one too.
                return False
            with case.worked_on():
                self._decode(case)
        return True

    def _most_urgent(self) -> Case | None:
        cases = [case for case in self._project.by_urgency() if not case.fault]
        waiting = sum(bool(case.decoded) and not case.encoded for case in cases)
        case = next((case for case in cases if not case.decoded), None)
        early = waiting >= _AHEAD and case is not self._project.in_view and not self._encoder.fault
        return None if early else case

    def _decode(self, case: Case) -> None:
        cache, recording, read = self._project.source.cache, case.recording, 0
        size = max(1, sum(file.size for file in recording.media))

        def on_read(more: int) -> None:
            nonlocal read
            read += more
            case.activity = f"Reading the video, {read / size:.0%}"
            viewed = self._project.in_view or case
            self.carry_on(viewed is case or bool(viewed.decoded or viewed.fault))

        on_read(0)
        if cache.look_up([recording]) or not cache.holds(recording, self._samples(case)):
            cache.decode_one(recording, on_read)
        case.set_decoded(cache.decoded[case.name])

    def _samples(self, case: Case) -> range:
        return range(self._project.source.cache.decoded[case.name].frames.samples)
