import os

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "2"  # So that every training test is data-parallel.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=1"  # Tests mostly wait for compiling.

import hypothesis
import pytest
from helpers import SCRIPTS, SMALL, write_dinov2, write_operation

import ssst_jax
from ssst_jax.cli.main import run
from ssst_jax.data.config import DataConfig
from ssst_jax.workflows.prepare import prepare

pytest_plugins = ["browser_helpers", "build_helpers"]

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TFDS_DATA_DIR", str(tmp_path_factory.mktemp("tfds")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """Operations a, b and c with labels, and one without."""
    folder = tmp_path_factory.mktemp("source")
    for seed, (name, script) in enumerate(SCRIPTS.items()):
        write_operation(folder / f"{name}.mp4", seed, labelled=name != "unlabelled", script=script)
    return folder


@pytest.fixture(scope="session")
def trained(source, tmp_path_factory):
    """A workdir trained on a, b and the unlabelled video. Tests must not change it."""
    workdir = tmp_path_factory.mktemp("trained")
    flags = [f"--source={source}", f"--workdir={workdir}", "--test_videos=c", *SMALL]
    assert run(["train", *flags]) == 0
    return workdir


@pytest.fixture(scope="session")
def tuning_flags(source, tmp_path_factory):
    """The whole `dinov2` recipe, on a tiny random encoder."""
    encoder = write_dinov2(tmp_path_factory.mktemp("encoder"))
    sizes = ["--batch_size=8", "--encoder_steps=400", "--sorter_steps=20", "--classifier_steps=40"]
    sizes.append("--encoder_learning_rate=0.01")
    return [f"--source={source}", "--recipe=dinov2", f"--encoder={encoder}", *sizes]


@pytest.fixture(scope="session")
def dinov2_flags(tuning_flags):
    """Without the parts that are slow to compile."""
    return [*tuning_flags, "--trainable=temporal", "--notcn"]


@pytest.fixture(scope="session")
def tuned(tuning_flags, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("tuned")
    assert run(["train", *tuning_flags, f"--workdir={workdir}", "--test_videos=c"]) == 0
    return workdir


@pytest.fixture(scope="session")
def trained_dinov2(dinov2_flags, tmp_path_factory):
    """As `trained`, by the other recipe on a tiny random encoder."""
    workdir = tmp_path_factory.mktemp("trained_dinov2")
    assert run(["train", *dinov2_flags, f"--workdir={workdir}", "--test_videos=c"]) == 0
    return workdir


@pytest.fixture(scope="session", params=["trained", "tuned"])
def either(request):
    """Each recipe's workdir in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def model(either):
    return ssst_jax.load(either)


@pytest.fixture
def ssst(capsys):
    """Runs a command. Returns what it printed, or its message when it is meant to fail."""

    def call(*arguments, fails=False):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        output = capsys.readouterr()
        assert bool(status) == fails, output.err
        return output.err if fails else output.out

    return call


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def prepared(folder, tmp_path):
    return lambda source=folder, **more: prepare(
        DataConfig(source, data_dir=tmp_path / "d", **more)
    )
