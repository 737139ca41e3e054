import threading
import time

import pytest

from ssst_jax.runtime import leases, locks
from ssst_jax.runtime.errors import UserError
from ssst_jax.runtime.outputs import OutputFolder


@pytest.fixture(autouse=True)
def no_file_locks(monkeypatch):
    monkeypatch.setattr(locks, "on_bucket", lambda _: True)
    monkeypatch.setattr(leases, "RENEWAL_SECONDS", 0.3)


def test_a_lease_refuses_a_live_run_and_outlasts_a_dead_one(tmp_path):
    (tmp_path / ".lease").write_text("left by a killed run")
    with locks.exclusive(tmp_path):
        second = locks.exclusive(tmp_path)
        with pytest.raises(UserError, match="another run is using it"):
            second.__enter__()
    assert not list(tmp_path.iterdir())


def test_a_renewal_leaves_a_new_owner_alone_and_stops_the_old_one(tmp_path, monkeypatch):
    renewed, renew = threading.Event(), leases._Lease.renew

    def after_a_takeover(lease):
        (tmp_path / ".lease").write_text("another run")
        renew(lease)
        renewed.set()

    with locks.exclusive(tmp_path):
        monkeypatch.setattr(leases._Lease, "renew", after_a_takeover)
        assert renewed.wait(60)
        assert (tmp_path / ".lease").read_text() == "another run"
        monkeypatch.setattr(leases._Lease, "renew", renew)
        with pytest.raises(UserError, match="another run took it over"):
            OutputFolder(tmp_path).write({"metrics.json": "{}"})
    assert [path.name for path in tmp_path.iterdir()] == [".lease"]
    leases.confirm()  # It holds none now.


def test_a_run_that_was_paused_checks_its_lease_before_it_writes(tmp_path, monkeypatch):
    monkeypatch.setattr(threading.Thread, "run", lambda _: None)  # No renewal is on time.
    with locks.exclusive(tmp_path):
        (tmp_path / ".lease").write_text("another run")
        later = time.time() + 60
        monkeypatch.setattr(time, "time", lambda: later)
        with pytest.raises(UserError, match="another run took it over"):
            leases.confirm()
