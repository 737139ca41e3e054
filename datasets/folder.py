"""A user's own folder of recordings."""

from pathlib import Path

from ssst_datasets.base import PhaseBuilder
from ssst_jax.data.sources.folder_tables import labels_in
from ssst_jax.data.sources.listing import SourceFile
from ssst_jax.data.sources.recordings import Recording, find_recordings
from ssst_jax.runtime.errors import UserError, some

_OTHER_SHEETS = (".xls", ".xlsm", ".ods", ".numbers")


class Folder(PhaseBuilder):
    """Recordings of any procedure, with a label table for some of them."""

    name = "folder"
    DESCRIPTION = "Frames of surgical recordings from a local folder, with their phases."
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Give `source`: a folder or archive of videos, each labelled by a table of the same name."
    )

    def _find_recordings(self, source: Path, files: list[SourceFile]) -> list[Recording]:
        recordings, spare = find_recordings(files)
        if not recordings:
            held = some(str(file.path) for file in files) or "nothing"
            hint = " For features, give --features." * any(f.suffix == ".npz" for f in files)
            raise UserError(f"{source}: found no video or folder of images. It holds {held}.{hint}")
        unlabelled = [recording.name for recording in recordings if not recording.labels]
        for file in spare:
            if file.suffix in _OTHER_SHEETS and file.subject in unlabelled:
                raise UserError(f"{file}: labels in this format are not read. Save it as .xlsx.")
        tables = (file for file in spare if file.is_labels)
        if unlabelled and (strays := some(file.title for file in tables if labels_in(file))):
            raise UserError(
                f"{source}: no recording is named like {strays}, and no labels like "
                f"{some(unlabelled)}. Give the labels their recording's name, or take them out."
            )
        if passed := some(file.title for file in spare if not file.is_prediction):
            self.notes.append(f"Passed over: {passed}.")
        return recordings
