import dataclasses
import subprocess
import sys

import pytest
from helpers import write_operation

from ssst_datasets import registry
from ssst_datasets.base import PhaseBuilder
from ssst_jax.data.config import DataConfig
from ssst_jax.data.sources.recordings import find_recordings
from ssst_jax.workflows.prepare import prepare


class Toy(PhaseBuilder):
    name = "toy"
    DESCRIPTION = "Videos named toy_N, of which the even ones are for testing."

    @classmethod
    def recognises(cls, files):
        return any(file.path.match("toy_*.mp4") for file in files)

    def _find_recordings(self, source, files):
        found, _ = find_recordings(files)
        return [dataclasses.replace(r, split=("test", "train")[int(r.name[-1]) % 2]) for r in found]


@pytest.mark.parametrize("name", registry.BUILDERS)
def test_builders_are_registered_under_their_own_names(name):
    assert registry.builder_class(name).name == name


def test_a_new_layout_is_one_class_and_one_line(ssst, tmp_path, monkeypatch):
    for number in (1, 2):
        write_operation(tmp_path / f"in/toy_{number}.mp4", number)
    flags = ["--source", tmp_path / "in", "--data_dir", tmp_path / "d"]
    assert "--dataset=toy" in ssst("prepare", *flags, "--dataset=toy", fails=True)
    monkeypatch.setitem(registry.BUILDERS, "toy", f"{__name__}:Toy")
    assert "|toy" in "".join(ssst("prepare", "--help").split())
    assert ssst("prepare", *flags) == ssst("prepare", *flags, "--dataset=toy")
    last = prepare(DataConfig(data_dir=tmp_path / "d"))
    assert last.folder.parts[-3] == "toy"
    assert [operation.split for operation in last.operations] == ["train", "test"]


def python(code, *arguments):
    return subprocess.check_output([sys.executable, "-c", code, *arguments], text=True)


def test_help_imports_no_builder():
    code = (
        "import sys; from ssst_jax.cli.main import run; run(['--help']); run(['prepare', '-h']); "
        "print(sys.modules.keys() & {'av', 'tensorflow_datasets', 'ssst_datasets.base'})"
    )
    assert python(code).endswith("set()\n")


def test_prepared_data_opens_without_pyav(tmp_path):
    write_operation(tmp_path / "in/a.mp4", 0)
    (operation,) = prepare(DataConfig(tmp_path / "in", data_dir=tmp_path / "d")).operations
    code = (
        "import sys; sys.modules['av'] = None; from ssst_jax.workflows.prepare import *; "
        "print(len([*prepare(DataConfig(data_dir=sys.argv[1])).operations[0].jpegs()]))"
    )
    assert int(python(code, tmp_path / "d")) == len(operation.labels)
