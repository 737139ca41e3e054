"""The builders, called as TFDS calls them."""

import pickle
import shutil
from pathlib import Path

import pytest
import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordReader
from helpers import write_operation
from tensorboardX.record_writer import RecordWriter

from ssst_datasets.folder import Folder
from ssst_jax.data.config import DataConfig
from ssst_jax.runtime.errors import UserError
from ssst_jax.workflows.prepare import prepare


@pytest.fixture(scope="module")
def manual(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    write_operation(folder / "a.mp4", 0, script=[(0, 2), (1, 2), (2, 2)])
    return folder


def from_manual(folder):
    return {"download_config": tfds.download.DownloadConfig(manual_dir=folder)}


def test_a_bare_name_prepares_the_manual_folder(manual, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    with pytest.raises(UserError, match="downloads/manual does not exist"):
        tfds.data_source("folder", split="train")
    shutil.copytree(manual, tmp_path / "downloads/manual")
    frames = tfds.data_source("folder", split="train")
    assert [frame["phase"] for frame in frames] == [0, 0, 1, 1, 2, 2]
    assert frames.dataset_info.features["phase"].names == ["open", "cut", "close"]
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_each_rate_is_a_config(manual, tmp_path):
    def length(name, **more):
        return len(tfds.data_source(name, data_dir=tmp_path, split="train", **more))

    assert length("folder/fps2", download_and_prepare_kwargs=from_manual(manual)) == 12
    first = tfds.builder("folder", data_dir=tmp_path).builder_config.name
    assert length("folder/fps0.5:1.0.0", download_and_prepare_kwargs=from_manual(manual)) == 3
    assert [length(f"folder{end}") for end in ("", ":1.*.*", "/fps2", f"/{first}")] == [
        3,
        3,
        12,
        12,
    ]
    assert Folder(data_dir=tmp_path, config=first).info.splits["train"].num_examples == 12
    with pytest.raises(AssertionError, match=r"version 2\.0\.0"):
        Folder(data_dir=tmp_path, version="2.0.0")
    for wrong in ({"config": "large"}, {"config": "fps2", "fps": 1}, {"file_format": "parquet"}):
        with pytest.raises(UserError, match="Give"):
            Folder(data_dir=tmp_path, **wrong)


def test_a_deleted_build_is_prepared_again(manual, tmp_path):
    """This is what `tfds build --overwrite` does."""
    for _ in range(2):
        builder = Folder(data_dir=tmp_path, config="default")
        assert not builder.is_prepared()
        builder.download_and_prepare(download_dir=None, **from_manual(manual))
        assert builder.info.splits["train"].num_examples == 6
        builder.data_path.rmtree()


def test_tfrecords_hold_the_same_examples(manual, tmp_path):
    build = Path(prepare(DataConfig(manual, data_dir=tmp_path)).folder)
    before = {path: path.read_bytes() for path in build.iterdir()}
    builder = Folder(data_dir=tmp_path, file_format="tfrecord")
    assert not builder.is_prepared()
    builder.download_and_prepare()
    assert pickle.loads(pickle.dumps(builder)).is_prepared()
    assert {path: path.read_bytes() for path in build.iterdir()} == before

    reference = RecordWriter(str(tmp_path / "reference"))
    for record in ArrayRecordReader(str(next(build.glob("*.array_record-*")))).read_all():
        reference.write(record)
    reference.close()
    copy = tfds.builder_from_directory(builder.data_dir)
    (shard,) = copy.info.splits["train"].filepaths
    assert shard.read_bytes() == (tmp_path / "reference").read_bytes()
    # The bare name now opens the copy, which still serves those who have no TensorFlow.
    bare = tfds.core.dataset_builder.load_default_config_name(builder.data_path.parent.parent)
    assert bare == copy.builder_config.name == f"{build.parent.name}_tfrecord"
    assert copy.as_data_source("train")[5]["phase"] == builder.as_data_source("train")[5]["phase"]
    assert Path(prepare(DataConfig(data_dir=tmp_path)).folder) == build
