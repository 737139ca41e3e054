"""Serves the labelling pages for a source, until it is interrupted."""

import contextlib
import dataclasses
import os
import secrets
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from pathlib import Path

from aiohttp import web

from ssst_datasets import archives, registry
from ssst_jax.data.builds.data_dir import data_root
from ssst_jax.data.config import DataConfig
from ssst_jax.data.sources import label_folder
from ssst_jax.labelling import server
from ssst_jax.labelling.project import Project, named_phases
from ssst_jax.labelling.studio import Studio
from ssst_jax.labels.phases import name_key
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.progress import note
from ssst_jax.workflows import prepare


@dataclasses.dataclass(frozen=True)
class LabelConfig:
    data: DataConfig
    workdir: Path
    encoder: str
    image_size: int | None = None
    group_by: str | None = None
    port: int | None = None
    browser: bool = True
    train_flags: tuple[str, ...] = ()  # Those of the above that `train` needs too.


def label(config: LabelConfig) -> None:
    """Prints the address on standard output, and at the end the command that trains a model."""
    token = secrets.token_urlsafe(24)
    with server.listen(config.port) as listener, (studio := open_studio(config)).running():
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
        print(address, flush=True)
        note("Open that address. Each edit is saved as you make it. Ctrl-C stops the server.")
        wanted = config.browser and _has_screen()
        with _opened(address, config.workdir) if wanted else contextlib.nullcontext():
            app = server.application(studio, token)
            web.run_app(app, sock=listener, print=None, access_log=None, shutdown_timeout=1)
    if any(case.marks for case in studio.project.cases):
        note("To train a model on these labels:")
        print(studio.final.command())


def open_studio(config: LabelConfig) -> Studio:
    data, source, workdir = config.data, config.data.source, config.workdir
    assert source
    if workdir.resolve().is_relative_to(source.resolve()):
        raise UserError(f"{workdir} is inside the source, {source}. Choose another --workdir.")
    phases = {name_key(name): name for name in (*(data.phases or ()), *named_phases(workdir))}
    kept = label_folder.saved_in(workdir)
    data = dataclasses.replace(data, phases=tuple(phases.values()) or None, labels=kept)
    files = archives.list_source(source, data_root(data.data_dir))
    builder = prepare.builder(data.dataset or registry.recognised(files), data)
    assert builder.preparation
    plain = builder.name == registry.FALLBACK and source.is_dir() and not data.tier
    project = Project(builder.preparation, workdir, plain, config.group_by)
    if config.data.phases:
        project.keep_phases(project.phases)
    flags = dict.fromkeys([f"--dataset={builder.name}", *config.train_flags])
    return Studio(project, config.encoder, config.image_size, list(flags))


def _has_screen() -> bool:
    """Without one, a text browser would take over the terminal."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())


@contextlib.contextmanager
def _opened(address: str, folder: Path) -> Iterator[None]:
    """Opens a private file that leads to the address, since other users can read a command line."""
    with tempfile.NamedTemporaryFile("w", dir=folder, prefix="open_", suffix=".html") as file:
        print(f'<meta http-equiv="refresh" content="0; url={address}">', file=file, flush=True)
        link = Path(file.name).absolute().as_uri()
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        yield
