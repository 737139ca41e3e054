"""CVAT's "CVAT for images" export of a job, a task or a project: tags on frames from 0."""

import collections
import dataclasses
import re
from collections.abc import Iterator
from pathlib import PurePath
from xml.etree.ElementTree import Element

import numpy as np

from ssst_jax.labels import documents, frames
from ssst_jax.labels.annotations import SPAN, Annotations
from ssst_jax.runtime.errors import UserError

SUFFIXES = (".xml",)


def read(file: str, content: bytes) -> list[Annotations]:
    """A tier for the tags' labels, and one for each of their attributes."""
    root = documents.parse_xml(file, content)
    if root.tag != "annotations" or root.find("meta") is None:
        return []
    if root.find("image/tag") is None:
        raise UserError(
            f"{file}: it has no tags. Mark phases as tags, and export as 'CVAT for images', "
            "since 'CVAT for video' drops them."
        )
    images = collections.defaultdict(list)
    for image in root.iterfind("image"):
        images[image.get("task_id")].append(image)
    tasks = [(task, task.findtext("id")) for task in root.iterfind("meta/project/tasks/task")]
    tasks = tasks or [
        (each, None) for each in root.iterfind("meta/*") if each.tag in ("task", "job")
    ]
    tiers = []
    offsets: collections.Counter[str] = collections.Counter()
    for task, key in tasks:
        # A job's export names no video, so that is left to the folder that it was unpacked into.
        video = task.findtext("source") or root.findtext("meta/source") or task.findtext("name")
        first, subset = int(task.findtext("start_frame") or 0), task.findtext("subset", "")
        step = int(re.sub(r"\D", "", task.findtext("frame_filter", "")) or 1)
        numbers = np.array([int(image.attrib["id"]) for image in images[key]], float)
        # A project's numbers run on from one task of a subset to the next.
        numbers -= offsets[subset] if (numbers >= offsets[subset]).all() else 0
        offsets[subset] += first + step * int(task.findtext("size") or 0)
        if (numbers < first).any() or ((numbers - first) % step).any():
            numbers = first + numbers * step  # They count the task's frames, not the video's.
        origin = None
        if task.findtext("mode") == "annotation":  # A task of images, which have numbers already.
            named = [frames.split_image_name(image.attrib["name"])[1] for image in images[key]]
            numbers = np.array([documents.number(number) for number in named])
            origin, step = int(min(numbers, default=0) == 1), frames.usual_step(np.unique(numbers))
        empty = Annotations.of_tool(
            file,
            [],
            video or PurePath(file).parent.name,
            {},
            "frame",
            in_frames=True,
            origin=origin,
        )
        tiers += list(_tiers(empty, images[key], numbers - (origin or 0), step)) or [empty]
    return tiers


def _tiers(
    empty: Annotations, images: list[Element], numbers: np.ndarray, step: int
) -> Iterator[Annotations]:
    tagged = collections.defaultdict(list)
    for image, number in zip(images, numbers, strict=True):
        for tag in image.iterfind("tag"):
            tagged["tags"].append((number, tag.attrib["label"].strip()))
            for each in tag.iterfind("attribute"):
                tagged[each.attrib["name"]].append((number, (each.text or "").strip()))
    if len(tagged) > 1 and len({label for _, label in tagged["tags"]}) == 1:
        del tagged["tags"]  # One label, such as `phase`, whose attribute names the phase.
    for name, labels in tagged.items():
        spans, spacing = _spans(sorted(set(labels)), step)
        yield dataclasses.replace(empty, spans=spans, step=spacing, tier=name, tier_names=(name,))


def _spans(labels: list[tuple[float, str]], step: int) -> tuple[np.recarray, int]:
    """Tags on every frame, or evenly spaced, make intervals. Scattered ones are points."""
    numbers = np.array([number for number, _ in labels])
    names, codes = np.unique(np.array([name for _, name in labels], object), return_inverse=True)
    rows, gaps = numbers.astype(int), np.diff(numbers)
    if not gaps.all():  # Two tags on a frame. As intervals they overlap, which is refused.
        fields = [numbers, numbers + step, names[codes], rows]
        return np.rec.fromarrays(fields, dtype=SPAN), step
    spacing = frames.usual_step(numbers)
    regular = len(gaps) > len(names) and frames.is_step(gaps, spacing).mean() >= 0.5
    if spacing == step or regular:
        return frames.to_spans(numbers, codes, list(names), rows, spacing), spacing
    return np.rec.fromarrays([numbers, numbers, names[codes], rows], dtype=SPAN), step
