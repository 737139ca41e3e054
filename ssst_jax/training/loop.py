"""The one training loop."""

import contextlib
import itertools
import signal
import statistics
import threading
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath

from ssst_jax.errors import Stopped, UserError
from ssst_jax.progress import progress
from ssst_jax.stages.base import Stage, State
from ssst_jax.stored import Record
from ssst_jax.training import checkpoints, hosts, mesh
from ssst_jax.training.feed import LOG_EVERY, Feed
from ssst_jax.training.logs import MetricLog
from ssst_jax.training.steps import take_steps


@jax.jit
def _is_finite(state: State) -> jax.Array:
    return jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(state)]).all()


def train(
    stage: Stage,
    state: State,
    feed: Feed,
    folder: epath.Path,
    record: Record,
    checkpoint_every: int,
) -> None:
    """Steps from `state` to `record.steps`, logging and saving into `folder`.

    After SIGTERM, the loop saves when its present call returns, and raises `Stopped`.
    """
    step, state = int(state.step), mesh.replicate(state)
    with (
        _deferred_sigterm() as terminated,
        contextlib.closing(MetricLog(folder, step)) as log,
        progress(record.stage, "step", initial=step, total=record.steps) as bar,
    ):
        spans = _spans(step, record.steps, (feed.steps_per_call, checkpoint_every))
        batches = feed.batches(spans[0])
        for span, following in itertools.zip_longest(spans, spans[1:]):
            state, metrics = take_steps(stage, state, feed.on_device, batches, len(span))
            if following:  # While the devices work.
                batches = feed.batches(following)
            metrics, step = mesh.fetch(metrics), span.stop
            stopping = any(hosts.gather(terminated.is_set()))
            saving = stopping or step % checkpoint_every == 0 or step == record.steps
            finite = all(np.isfinite(values).all() for values in metrics.values())
            if not finite or (saving and not _is_finite(state)):
                raise _divergence(record.stage, step, folder)
            for row in _spans(span.start, step, (LOG_EVERY,)):
                part = slice(row.start - span.start, row.stop - span.start)
                means = {name: statistics.fmean(values[part]) for name, values in metrics.items()}
                log.write(row.stop, means, flush=saving and row.stop == step)
            bar.set_postfix(loss=f"{means['loss']:.3f}", refresh=False)
            bar.update(len(span))
            if saving:
                checkpoints.save(folder, step, state, record)
            if stopping:
                break
    if stopping or any(hosts.gather(terminated.is_set())):
        raise Stopped(f"Stopped, with {record.stage} saved at step {step}. Run again to resume.")


def _spans(start: int, stop: int, periods: tuple[int, ...]) -> list[range]:
    """Cuts a range of steps at each multiple of each period."""
    cuts = {
        cut for period in periods for cut in range(start - start % period + period, stop, period)
    }
    return [range(*ends) for ends in itertools.pairwise([start, *sorted(cuts), stop])]


@contextlib.contextmanager
def _deferred_sigterm() -> Iterator[threading.Event]:
    """Notes SIGTERM instead of dying. Outside the loop there is nothing to save."""
    terminated = threading.Event()
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, lambda *_: terminated.set())
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield terminated


def _divergence(stage: str, step: int, folder: epath.Path) -> UserError:
    last = checkpoints.latest(folder)
    kept = f"The last good checkpoint is {last.path}." if last else "Nothing was saved."
    return UserError(
        f"The {stage} stage's loss or parameters were no longer finite by step {step}. {kept} "
        f"Try a lower --{stage}_learning_rate in a new workdir."
    )
