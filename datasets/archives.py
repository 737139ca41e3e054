"""Lists a source that may be a tar archive. One is read only front to back, so it is unpacked."""

import hashlib
import lzma
import os
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from etils import epath

from ssst_jax.data.sources.listing import SourceFile, check_expansion, list_files
from ssst_jax.runtime import locks
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.files import on_bucket
from ssst_jax.runtime.progress import note, progress

_TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_CHUNK_BYTES = 1 << 20


def is_archive(name: str) -> bool:
    return name.lower().endswith((".zip", *_TAR_ENDINGS))


def list_source(source: Path, root: epath.Path) -> list[SourceFile]:
    """The files of a folder or archive that is to be prepared in the data folder `root`."""
    if on_bucket(root):
        raise UserError(f"{root}: prepare into a local --data_dir, and copy that here.")
    if source.is_file() and source.name.lower().endswith(_TAR_ENDINGS):
        return list_files(_unpacked(source, Path(root)))
    return list_files(source)


def _unpacked(archive: Path, root: Path) -> Path:
    """The archive's content, where TFDS keeps such. It is unpacked again only once it changes."""
    status = archive.stat()
    stamp = f"{status.st_size}_{status.st_mtime_ns}_{status.st_ctime_ns}"
    key = hashlib.sha256(os.fsencode(archive.resolve())).hexdigest()[:12]
    home = root / "downloads" / "extracted" / f"ssst_{key}"
    finished, unfinished = home / stamp / archive.name, home / "incomplete"
    if finished.exists():
        return finished
    with locks.exclusive(home, wait=True):
        if not finished.exists():
            for outdated in filter(Path.is_dir, list(home.iterdir())):
                shutil.rmtree(outdated)
            try:
                _unpack(archive, unfinished / archive.name)
                unfinished.rename(finished.parent)
            finally:
                shutil.rmtree(unfinished, ignore_errors=True)
            note(f"Unpacked {archive} into {home}. Once it is prepared, you may delete that.")
    return finished


def _unpack(archive: Path, folder: Path) -> None:
    """Writes only plain files, and only inside `folder`."""
    folder.mkdir(parents=True)
    size, unpacked = archive.stat().st_size, 0
    with archive.open("rb") as packed, progress("unpack", "B", total=size, unit_scale=True) as bar:
        try:
            with tarfile.open(fileobj=packed) as tar:
                for member in tar:
                    check_expansion(archive, unpacked := unpacked + tarfile.BLOCKSIZE + member.size)
                    _write_member(tar, member, folder)
                    bar.update(packed.tell() - bar.n)
                _check_ending(archive, tar, unpacked)
        except (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, OSError) as error:
            if getattr(error, "errno", None):  # The disk's fault, and not the archive's.
                raise UserError(
                    f"{archive}: it cannot be unpacked into {folder.parent.parent} ({error}). "
                    "Make room, choose another --data_dir, or unpack it yourself."
                ) from error
            raise UserError(f"{archive}: it is damaged or cut short. Download it again.") from error


def _write_member(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    if not (member.isfile() or member.islnk()):
        return
    path = _inside(folder, member.name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    if member.islnk():  # A second name for an earlier member.
        path.hardlink_to(_inside(folder, member.linkname))
    elif content := tar.extractfile(member):
        with path.open("wb") as copy:
            shutil.copyfileobj(content, copy, _CHUNK_BYTES)


def _inside(folder: Path, name: str) -> Path:
    return folder.joinpath(
        *(part for part in PurePosixPath(name.lstrip("/")).parts if part != "..")
    )


def _check_ending(archive: Path, tar: tarfile.TarFile, unpacked: int) -> None:
    """tarfile takes a cut or a damaged header for the end. A true end is followed by zeros.

    Reading them also makes the decompressor compare its checksum.
    """
    padding = 0
    while chunk := tar.fileobj.read(_CHUNK_BYTES):
        if chunk.strip(b"\0"):
            raise tarfile.ReadError("data after the last member")
        check_expansion(archive, unpacked + (padding := padding + len(chunk)))
    if not padding:
        raise tarfile.ReadError("no end")
