"""The one training loop."""

import contextlib
import signal
import statistics
import threading
import time
from collections.abc import Callable, Iterator

import jax
import numpy as np

from ssst_jax.runtime import processes
from ssst_jax.runtime.errors import Stopped, UserError
from ssst_jax.runtime.progress import progress
from ssst_jax.runtime.types import Params
from ssst_jax.store.metric_log import MetricLog
from ssst_jax.store.record import Record
from ssst_jax.store.stage_folder import StageFolder
from ssst_jax.training import mesh
from ssst_jax.training.feed import LOG_EVERY, Feed
from ssst_jax.training.stage import Stage, State
from ssst_jax.training.steps import take_steps

_CHECKPOINT_SECONDS = 60  # By time, since a save can take as long as thousands of steps.


def train(
    stage: Stage,
    state: State,
    feed: Feed,
    folder: StageFolder,
    record: Record,
    checkpoint_every: int | None,
    finish: Callable[[Params], Params] = lambda params: {},
) -> None:
    """Steps from `state` to `record.steps`, logging and saving into `folder`.

    The last checkpoint also holds the subtrees that `finish` fits to its parameters.
    After SIGTERM, the loop saves when its present call returns, and raises `Stopped`.
    """
    step, state = int(state.step), mesh.replicate(state)
    with (
        _deferred_sigterm() as terminated,
        contextlib.closing(MetricLog(folder, step)) as log,
        progress(record.stage, "step", initial=step, total=record.steps) as bar,
    ):
        period, saved_at = checkpoint_every or record.steps, time.monotonic()
        spans = _spans(step, record.steps, (feed.steps_per_call, period))
        batches = feed.batches(following := next(spans))
        while span := following:
            state, metrics = take_steps(stage, state, feed.on_device, batches, len(span))
            if following := next(spans, range(0)):  # While the devices work.
                batches = feed.batches(following)
            metrics, step = mesh.fetch(metrics), span.stop
            due = not checkpoint_every and time.monotonic() > saved_at + _CHECKPOINT_SECONDS
            stopping, late = np.any(processes.gather((terminated.is_set(), due)), axis=0)
            saving = stopping or late or step % period == 0 or step == record.steps
            kept = mesh.fetch(state) if saving else None
            if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((metrics, kept))):
                raise _divergence(record.stage, step, folder)
            for row in _spans(span.start, step, (LOG_EVERY,)):
                part = slice(row.start - span.start, row.stop - span.start)
                means = {name: statistics.fmean(values[part]) for name, values in metrics.items()}
                log.write(row.stop, means, flush=saving and row.stop == step)
            bar.set_postfix(loss=f"{means['loss']:.3f}", refresh=False)
            bar.update(len(span))
            if kept and step == record.steps:
                kept = kept._replace(params=kept.params | finish(kept.params))
            if kept:
                folder.save(step, record, kept.to_parts())
                kept, saved_at = None, time.monotonic()  # On a CPU, it would keep `state` alive.
            if stopping:
                break
    if stopping or any(processes.gather(terminated.is_set())):
        raise Stopped(f"Stopped, with {record.stage} saved at step {step}. Run again to resume.")


def _spans(start: int, stop: int, periods: tuple[int, ...]) -> Iterator[range]:
    """Cuts a range of steps at each multiple of each period."""
    while start < stop:
        end = min(stop, *(start - start % period + period for period in periods))
        yield range(start, end)
        start = end


@contextlib.contextmanager
def _deferred_sigterm() -> Iterator[threading.Event]:
    """Notes SIGTERM instead of dying. Outside the loop there is nothing to save."""
    terminated = threading.Event()
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, lambda *_: terminated.set())
            stack.callback(signal.signal, signal.SIGTERM, before)
        yield terminated


def _divergence(stage: str, step: int, folder: StageFolder) -> UserError:
    last = folder.latest()
    kept = f"The last good checkpoint is {last.path}." if last else "Nothing was saved."
    return UserError(
        f"The {stage} stage's loss or parameters were no longer finite by step {step}. {kept} "
        f"Try a lower --{stage}_learning_rate in a new workdir."
    )
