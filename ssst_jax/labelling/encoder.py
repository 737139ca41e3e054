"""Encodes each decoded recording into the feature cache that `train` uses, most urgent first."""

import collections
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from etils import epath

from ssst_jax.data.builds.checksums import Damaged
from ssst_jax.labelling.case import Case
from ssst_jax.labelling.project import Project
from ssst_jax.labelling.worker import Abandoned, Worker
from ssst_jax.runtime.errors import UserError

if TYPE_CHECKING:
    from ssst_jax.encoders.frozen import FrozenEncoder


class Encoder(Worker):
    """JAX is imported on the worker's own thread, so that the page opens first."""

    def __init__(
        self, project: Project, name: str, image_size: int | None, paused: Callable[[], bool]
    ) -> None:
        super().__init__()
        self._project, self._paused = project, paused
        self._name, self._image_size = name, image_size
        self._unfinished: dict[Case, list[np.ndarray]] = collections.defaultdict(list)

    def features(self, case: Case) -> np.ndarray:
        """[T, D]. If the cache has lost them, they are encoded again and the caller starts over."""
        from ssst_jax.encoders import feature_cache

        if (features := feature_cache.read(self._path(case))) is None:
            self._path(case).unlink(missing_ok=True)
            case.encoded = False
            raise Abandoned
        return features

    def step(self) -> bool:
        if self._paused() or not (case := self._most_urgent()):
            return False
        try:
            if not self._path(case).exists():
                self._encode(case)
            case.encoded = True
        except Damaged:
            case.decoded = None  # The frame cache has lost it.
        finally:
            case.activity = ""
        return True

    def _most_urgent(self) -> Case | None:
        return next((c for c in self._project.by_urgency() if c.decoded and not c.encoded), None)

    def _encode(self, case: Case) -> None:
        """It gives way to the video in view, and later carries on where it left off."""
        from ssst_jax.encoders import feature_cache

        assert case.decoded
        rows, samples = self._unfinished[case], case.decoded.frames.samples
        jpegs = self._project.source.cache.file(case.recording).read(range(len(rows), samples))
        for row in self._frozen.load().each(jpegs):
            rows.append(row)
            case.activity = f"The model is watching it, {len(rows) / samples:.0%}"
            viewed = self._project.in_view or case
            waiting = viewed is not case and viewed.decoded and not viewed.encoded
            self.carry_on(not (waiting or self._paused()))
        feature_cache.write(path := self._path(case), np.stack(self._unfinished.pop(case)))
        if not path.exists():
            raise UserError(f"{path.parent}: it cannot be written. Choose another --data_dir.")

    def _path(self, case: Case) -> epath.Path:
        from ssst_jax.encoders import feature_cache

        path = feature_cache.path_of(self._frozen, self._project.operation(case))
        assert path
        return path

    @functools.cached_property
    def _frozen(self) -> FrozenEncoder:
        return pretrained(self._name, self._image_size)


def pretrained(name: str, image_size: int | None = None) -> FrozenEncoder:
    """With the checksum that its checkpoint will have, by which `train` finds the features."""
    from ssst_jax.encoders import precision, registry
    from ssst_jax.encoders.frozen import FrozenEncoder
    from ssst_jax.store.arrays import checksums

    encoder, params = registry.load_pretrained(name, image_size)
    checksum = checksums({"params": params})["params"]
    return FrozenEncoder(encoder, lambda: params, precision.resolve("auto"), checksum)
