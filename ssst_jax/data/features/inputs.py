"""What a trained model is given to label: features if it learned from them, and else video."""

import os
from pathlib import Path

import numpy as np
import numpy.typing as npt

from ssst_jax.data.features import arrays
from ssst_jax.data.features.folder import feature_files, holds_features
from ssst_jax.data.features.reading import FeatureFile, note_late_starts
from ssst_jax.data.features.writing import SUFFIX
from ssst_jax.data.operation import FeatureTask, Task
from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.data.sources.recordings import Recording, recordings_at
from ssst_jax.runtime.errors import UserError

type Features = str | os.PathLike[str] | SourceFile | npt.ArrayLike


def recordings_for(task: Task, path: Path) -> list[Recording]:
    """The recordings at a path. One of features has their file as its only medium."""
    if task.has_frames:
        try:
            if path.suffix.lower() != SUFFIX:
                return recordings_at(path)
        except UserError:
            if not holds_features(path):
                raise
        task.check_given(features=True, where=path)
    elif path.exists() and path.suffix.lower() != ".zip" and not holds_features(path):
        task.check_given(features=False, where=path)
    return [Recording(name, (file,)) for name, file in feature_files(path).items()]


def are_features(given: object) -> bool:
    """Going by a path's suffix. Whatever is no path is taken for an array."""
    return not isinstance(given, str | os.PathLike) or Path(given).suffix.lower() == SUFFIX


def features_for(task: Task, given: Features) -> np.ndarray:
    """From a file, or an array at the model's rate: float32 [T, D], of the model's kind."""
    if isinstance(given, str | os.PathLike):
        task.check_given(are_features(given) or holds_features(Path(given)), given)
        given = SourceFile.at(Path(given).expanduser())
    if not isinstance(given, SourceFile):
        try:
            given = np.asarray(given)
        except ValueError:
            raise UserError("The array's rows differ in length. Give [samples, values].") from None
    where = str(given) if isinstance(given, SourceFile) else "The array"
    if task.has_frames and not isinstance(given, SourceFile) and given.ndim > 2:
        raise UserError("predict takes a video's path. Give frames to predict_frames.")
    task.check_given(features=True, where=where)
    assert isinstance(task, FeatureTask)
    if not isinstance(given, SourceFile):
        features = arrays.checked_features(where, given)
        task.check_features(where, features.shape[1])
        return features
    file = FeatureFile.read(given)
    file.check_suits(task, "the model")
    note_late_starts([file], task.fps)
    return file.features()
