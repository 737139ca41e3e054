"""`gs://` paths, on an emulator. `test_buckets.py` runs these, inside a network namespace."""

import asyncio
import os
import re
import signal
import socket
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from bucket_helpers import CLIENTS, Emulator
from etils import epath
from helpers import checkpoint, params, same, stage_folder

import ssst_jax
from ssst_jax.cli.main import run
from ssst_jax.data.builds.prepared import PreparedData
from ssst_jax.runtime import buckets, files, leases, locks
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.outputs import OutputFolder
from ssst_jax.store import transfers

if [name for _, name in socket.if_nameindex()] != ["lo"] or CLIENTS.items() - os.environ.items():
    pytest.skip("these run through test_buckets.py alone", allow_module_level=True)

DATA, WORKDIR = "gs://ward/data", "gs://ward/runs/my run"
RENEWAL_SECONDS = 0.3


@pytest.fixture(scope="module")
def served():
    with Emulator("ward").serving() as emulator, pytest.MonkeyPatch.context() as patch:
        patch.setattr(leases, "RENEWAL_SECONDS", RENEWAL_SECONDS)
        hurried = types.SimpleNamespace(sleep=lambda _: asyncio.sleep(0))
        patch.setattr("gcsfs.retry.asyncio", hurried)  # It would retry for half a minute.
        yield emulator


@pytest.fixture(autouse=True)
def emulator(served):
    yield served
    served.fault = lambda request: None
    buckets.check.cache_clear()
    requests, served.requests = served.requests, []
    assert all(re.search(r"/storage/v1/b/(ward|absent)\b", request) for request in requests)


def upload(folder, address):
    for path in filter(Path.is_file, folder.rglob("*")):
        buckets.upload(path, f"{address}/{path.relative_to(folder)}")


@pytest.fixture(scope="module")
def flags(served, source, dinov2_flags, tmp_path_factory):
    """Trains on data that was prepared locally, and copied to the bucket."""
    local = tmp_path_factory.mktemp("data")
    assert run(["prepare", f"--source={source}", f"--data_dir={local}"]) == 0
    upload(local / "folder", f"{DATA}/folder")
    sizes = ["--sorter_steps=30", "--classifier_steps=10", "--checkpoint_every=10"]
    kept = [flag for flag in dinov2_flags if not flag.startswith("--source")]
    return ["train", *kept, *sizes, "--test_videos=c", f"--data_dir={DATA}"]


@pytest.fixture(scope="module")
def resumed(served, flags):
    """A run that was killed with a checkpoint half uploaded, and started again."""
    script = (
        "import sys; from ssst_jax.cli.main import run; from ssst_jax.runtime import leases;"
        f"leases.RENEWAL_SECONDS = {RENEWAL_SECONDS}; run(sys.argv[1:])"
    )
    process = subprocess.Popen([sys.executable, "-c", script, *flags, f"--workdir={WORKDIR}"])

    def kill(request):
        if request.startswith("POST") and f"sorter/checkpoints/20/{transfers.METADATA}" in request:
            process.kill()
            return 503

    served.fault = kill
    assert process.wait() == -signal.SIGKILL
    served.fault = lambda request: None
    assert served.names("runs/my run/.lease") and served.names("runs/my run/sorter/checkpoints/20/")
    assert stage_folder(f"{WORKDIR}/sorter").latest().step == 10
    assert run([*flags, f"--workdir={WORKDIR}"]) == 0
    return WORKDIR


def test_a_killed_run_resumes_to_the_bits_of_a_local_one(resumed, flags, emulator, ssst, tmp_path):
    ssst(*flags, f"--workdir={tmp_path}")
    assert same(params(resumed), params(tmp_path))
    for name in ("sorter/metrics.jsonl", "predictions/c_pred.csv"):
        assert buckets.read(f"{resumed}/{name}") == (tmp_path / name).read_bytes()
    local = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()}
    remote = buckets.names_in(resumed)

    def steady(names):
        return {name for name in names if not re.search(r"/d/|tfevents|^\.lock", name)}

    assert steady(remote) == steady(local)  # So the lease has gone, and so has step 10.
    assert sum("sorter/tensorboard/events" in name for name in remote) == 2
    assert sum(name.endswith(".npz") for name in emulator.names("data/")) == 4


def test_a_model_is_exported_adapted_and_used_from_there(
    resumed, emulator, flags, source, ssst, tmp_path
):
    ssst("export", f"--model={resumed}", "--out=gs://ward/model")
    assert "exists" in ssst("export", f"--model={resumed}", "--out=gs://ward/model", fails=True)
    assert checkpoint("gs://ward/model").scores
    ssst("predict", "--model=gs://ward/model", f"--out={tmp_path}", source / "c.mp4")
    assert (tmp_path / "c_pred.csv").read_bytes() == buckets.read(
        f"{resumed}/predictions/c_pred.csv"
    )
    for _ in range(2):
        before = len(emulator.requests)
        places = f"--out={tmp_path}", "--data_dir=gs://ward/kept"
        ssst("predict", "--model=gs://ward/model", *places, source / "c.mp4")
    assert not [r for r in emulator.requests[before:] if re.match(r"POST.*\.(zip|npz)", r)]
    assert {Path(name).suffix for name in emulator.names("kept/")} == {".json", ".zip", ".npz"}
    kept = [flag for flag in flags if not flag.startswith("--encoder=")]
    ssst(*kept, "--init_from=gs://ward/model", "--workdir=gs://ward/adapted")
    assert checkpoint("gs://ward/adapted").record.origin
    ssst("evaluate", f"--model={resumed}", "--out=gs://ward/scores")
    assert b"strict" in buckets.read("gs://ward/scores/metrics.json")
    assert "classifier" in ssst("inspect", resumed)


@pytest.mark.parametrize("status", [401, 403, 503])
@pytest.mark.parametrize("refused", ["", "/checkpoints/", "^GET /download.*META", "/params/"])
def test_a_bucket_that_refuses_is_not_a_damaged_model(resumed, emulator, ssst, status, refused):
    emulator.fault = lambda request: re.search(refused, request) and status
    message = ssst("export", f"--model={resumed}", "--out=gs://ward/refused", fails=True)
    assert "Could not reach" in message and not re.search("damaged|delete|Traceback", message)
    assert not emulator.names("refused")


def test_a_bucket_that_is_down_or_absent_is_named(ssst, monkeypatch):
    assert "there is no bucket absent" in ssst("inspect", "gs://absent/model", fails=True)
    assert "no such folder" in ssst("inspect", "gs://ward/absent", fails=True)
    assert "none of * ? [" in ssst("inspect", "gs://ward/run[1]", fails=True)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", "http://{}:{}".format(*closed.getsockname()))
        with pytest.raises(UserError, match="Could not reach gs://ward/model"):
            ssst_jax.load("gs://ward/model")


def test_an_outage_is_not_an_empty_stage_nor_damaged_data(resumed, emulator):
    (operation, *_) = PreparedData(f"{DATA}/folder/{build_name()}/1.0.0").operations
    emulator.fault = lambda request: 403
    for read in (stage_folder(f"{resumed}/sorter").latest, lambda: list(operation.jpegs())):
        with pytest.raises(buckets.Unreachable):
            read()


def build_name():
    return next(p.name for p in files.children(f"{DATA}/folder") if p.name.startswith("fps"))


def test_real_damage_is_still_called_so(resumed, ssst):
    ssst("export", f"--model={resumed}", "--out=gs://ward/broken")
    for name in buckets.names_in("gs://ward/broken"):
        if "/d/" in name:
            files.write_text(f"gs://ward/broken/{name}", "")
    assert "damaged" in ssst("export", "--model=gs://ward/broken", "--out=gs://ward/x", fails=True)


def test_nothing_is_sought_above_the_bucket(resumed, flags, ssst):
    """The `emulator` fixture checks which buckets were asked."""
    copies = {
        checkpoint(resumed).path: "gs://ward/models/copy",
        epath.Path(f"{DATA}/folder/{build_name()}/1.0.0"): "gs://ward/build",
    }
    for folder, target in copies.items():
        for name in buckets.names_in(folder):
            buckets.copy(folder / name, f"{target}/{name}")
    message = ssst("export", "--model=gs://ward/models/copy", "--out=gs://ward/x", fails=True)
    assert "the encoder that it was trained with is not at gs://ward/" in message
    (operation, *_) = PreparedData("gs://ward/build").operations
    assert operation.feature_cache == "gs://ward/build/feature_cache"


def test_a_stage_is_set_aside_whole(resumed):
    stage_folder("gs://ward/aside/sorter").save(
        0, checkpoint(resumed).record, {"params": (weights := {"w": np.arange(3.0)})}
    )
    stage_folder("gs://ward/aside/sorter").set_aside()
    assert not buckets.names_in("gs://ward/aside/sorter")
    assert same(stage_folder("gs://ward/aside/sorter.superseded1").latest().params(), weights)


def test_what_another_run_writes_is_seen(emulator):
    files.write_text("gs://ward/seen/ours", "")
    assert len(files.children("gs://ward/seen")) == 1
    theirs = emulator.storage.get_file_obj("ward", "seen/ours") | {"name": "seen/theirs"}
    emulator.storage.create_file("ward", "seen/theirs", b"", theirs)
    assert len(files.children("gs://ward/seen")) == 2


@pytest.mark.filterwarnings("ignore:Sending a large body")  # From aiohttp, about gcsfs.
def test_large_files_and_odd_names(emulator):
    content = np.random.default_rng(0).bytes(6 << 20)  # Past 5 MB, an upload is in parts.
    with files.replacing(path := epath.Path("gs://ward/large")) as unfinished:
        unfinished.write_bytes(content)
    with files.local_copy(path) as local:
        assert local.read_bytes() == content
    folder = OutputFolder("gs://ward/odd")
    folder.write({"case[1].csv": "a\r", "case1.csv": "b", "é #2?.csv": "c"})
    assert buckets.read("gs://ward/odd/case[1].csv") == b"a\r"
    folder.remove("case[1].csv")
    assert emulator.names("odd/case") == ["odd/case1.csv"] and folder.is_unedited("é #2?.csv")


def test_a_run_whose_lease_was_taken_over_writes_no_more(resumed, emulator, monkeypatch):
    record = checkpoint(resumed).record
    with locks.exclusive("gs://ward/held"):
        (lease,) = leases._held
        with lease._renewing:  # As while the process is paused.
            files.write_text("gs://ward/held/.lease", "other")
            monkeypatch.setattr(lease, "is_fresh", lambda: False)
        with pytest.raises(UserError, match="another run took it over"):
            stage_folder("gs://ward/held/sorter").save(0, record, {"params": {"w": np.ones(1)}})
    assert emulator.names("held/") == ["held/.lease"]
    assert buckets.read("gs://ward/held/.lease") == b"other"
