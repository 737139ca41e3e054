"""Label Studio's JSON and JSON-MIN exports, single tasks and webhook payloads."""

import collections
import itertools
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from ssst_jax.labels import documents
from ssst_jax.labels.annotations import Annotations
from ssst_jax.labels.video_names import VIDEO_SUFFIXES

SUFFIXES = (".json",)
DEFAULT_RATE = 24.0  # Of a project whose configuration sets no `frameRate`.
# Keys of a task's data that `predict` writes, and that come back in every export.
RATE_KEY, RECORDING_KEY = "frameRate", "ssst_recording"

_RATE_QUESTION = (
    "Label Studio counts frames at its project's rate, not the video's, and the export does not "
    f"state it. Give it as --label_fps: {DEFAULT_RATE:g}, unless the <Video> tag of the project's "
    "labeling configuration sets another frameRate."
)

type Span = tuple[float, float, str]


def read(file: str, content: bytes) -> list[Annotations]:
    """A tier for each control of each annotation or prediction of each task."""
    document = documents.parse_json(file, content)
    entries = document if isinstance(document, list) else [document]
    return [
        tier
        for entry in entries
        if isinstance(entry, dict) and (task := _as_task(entry))
        for tier in _tiers(file, task)
    ]


def _as_task(entry: dict[str, Any]) -> dict[str, Any] | None:
    """An entry in the shape of a full export's, or None if it is not Label Studio's."""
    if isinstance(entry.get("data"), dict) and entry.keys() & {"annotations", "predictions"}:
        return entry
    if isinstance(task := entry.get("task"), dict) and "data" in task:
        # A webhook's payload, or an annotation as it is written to cloud storage.
        annotation = entry.get("annotation", entry)
        return {"data": task["data"], "annotations": [annotation], "project": entry.get("project")}
    if "annotation_id" in entry:  # JSON-MIN, which has each control's values beside the data.
        results = [
            {"from_name": control, "value": value}
            for control, values in entry.items()
            for value in (values if isinstance(values, list) else [])
        ]
        annotation = {"completed_by": entry.get("annotator"), "id": entry["annotation_id"]}
        return {"data": entry, "annotations": [annotation | {"result": results}]}
    return None


def _tiers(file: str, task: dict[str, Any]) -> list[Annotations]:
    video, tiers = _video(task["data"]), []
    done = [each for each in task.get("annotations") or [] if not each.get("was_cancelled")]
    # An export may give a prediction as its id alone.
    proposed = [each for each in task.get("predictions") or [] if isinstance(each, dict)]
    authors = collections.Counter(map(_author, done))
    for each, predicted in [*((a, False) for a in done), *((p, True) for p in proposed)]:
        names = {"annotator": _author(each)}
        if predicted:
            names = {"model": documents.text(each.get("model_version") or "predictions")}
        elif authors[_author(each)] > 1:
            names["annotation"] = f"annotation {each.get('id')}"
        controls = collections.defaultdict(list)
        for result in each["result"]:
            for in_frames, span in _regions(result.get("value"), bool(video)):
                controls[documents.text(result.get("from_name", "")), in_frames].append(span)
        for (control, in_frames), spans in controls.items():
            fields: dict[str, Any] = {"predicted": predicted or None, "on_request": predicted}
            if in_frames:
                spans = _sharing_no_frame(spans)
                fields |= {"in_frames": True, "first_frame": 1}
                fields |= {"rate": _rate(task), "rate_question": _RATE_QUESTION}
            named = {"control": control, **names}
            tiers.append(Annotations.of_tool(file, spans, video, named, "region", **fields))
    return tiers or ([Annotations.of_tool(file, [], video, {}, "region")] if video else [])


def _regions(value: Any, of_video: bool) -> Iterator[tuple[bool, Span]]:
    """Whether each is in frames, and its span. Boxes, choices and notes have none."""
    if not isinstance(value, dict):
        return
    for label, each in itertools.product(value.get("timelinelabels", []), value.get("ranges", [])):
        first, last = documents.number(each["start"]), documents.number(each["end"])
        yield True, (max(0, first - 1) if first >= 0 else first, last, documents.text(label))
    if of_video and {"start", "end"} <= value.keys() and "text" not in value:
        # The older way to label a video: on its sound track, in seconds.
        start, end = documents.number(value["start"]), documents.number(value["end"])
        for label in value.get("labels", []):
            yield False, (start, end, documents.text(label))


def _sharing_no_frame(spans: list[Span]) -> list[Span]:
    """A frame on which one region ends and the next starts goes to the next."""
    starts = {start for start, _, _ in spans}
    return [(a, b - (b - 1 in starts and b - 1 > a), name) for a, b, name in spans]


def _author(annotation: dict[str, Any]) -> str:
    author = annotation.get("completed_by")
    if isinstance(author, dict):
        author = author.get("email") or author.get("id")
    return documents.text(author or "")


def _video(data: dict[str, Any]) -> str:
    """The path in a task's address: an upload's, a bucket's, or `/data/local-files/?d=path`."""
    if RECORDING_KEY in data:
        return documents.text(data[RECORDING_KEY])
    for value in (data.get("video"), data.get("video_url"), *data.values()):
        if isinstance(value, str) and not value.startswith("<"):
            address = urlsplit(documents.text(value).replace("[", "%5B").replace("]", "%5D"))
            path = parse_qs(address.query.replace("+", "%2B")).get("d", [unquote(address.path)])[0]
            if PurePosixPath(path).suffix.lower() in VIDEO_SUFFIXES or value is data.get("video"):
                return path
    return ""


def _rate(task: dict[str, Any]) -> float | None:
    """The project's rate, where its configuration or the task's `frameRate` states it."""
    project, rate = task.get("project"), task["data"].get(RATE_KEY)
    if isinstance(project, dict) and (config := project.get("label_config")):
        setting = re.search(r"""\sframerate\s*=\s*["']([^"']*)""", config, re.IGNORECASE)
        rate = setting[1] if setting else DEFAULT_RATE
        rate = task["data"].get(str(rate)[1:]) if str(rate).startswith("$") else rate
    if not rate:
        return None
    if (rate := documents.number(rate)) <= 0:
        raise ValueError(f"{rate} is not a frame rate")
    return max(rate, 1 / rate)  # Label Studio takes 0.04 for a frame's length.
