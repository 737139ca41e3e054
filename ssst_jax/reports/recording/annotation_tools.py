"""Predictions as files that ELAN and Label Studio open, for a person to correct there."""

import datetime
import math
import mimetypes
import os
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ssst_jax.data.sources.listing import ByProduct, plain_name
from ssst_jax.labels.formats import label_studio
from ssst_jax.labels.phases import one_line
from ssst_jax.reports.colours import phase_colours
from ssst_jax.reports.recording.prediction import Prediction
from ssst_jax.runtime.files import json_text

_TIER = "phases"
_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}


def for_elan(prediction: Prediction, videos: list[Path], out: Path) -> dict[str, str]:
    """Each file's name and text."""
    return {f"{prediction.name}_pred.eaf": elan_file(prediction, videos, out)}


def for_label_studio(
    prediction: Prediction, videos: list[Path], rate: float | None
) -> dict[str, str]:
    return {
        f"{prediction.name}_pred.json": label_studio_task(prediction, videos, rate),
        ByProduct.LABEL_STUDIO_CONFIG: label_studio_config(prediction),
    }


def elan_file(prediction: Prediction, videos: list[Path], out: Path) -> str:
    """An `.eaf` file for the folder `out`, with one tier whose vocabulary is the phases."""
    now = datetime.datetime.now().astimezone().isoformat(timespec="seconds")
    root = Element(
        "ANNOTATION_DOCUMENT", _SCHEMA, AUTHOR="ssst", DATE=now, FORMAT="3.0", VERSION="3.0"
    )
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    for video in videos:
        relative = os.path.relpath(video.absolute(), out.absolute())
        SubElement(
            header,
            "MEDIA_DESCRIPTOR",
            MEDIA_URL=_printable(f"file://{video.absolute()}"),
            MIME_TYPE=mimetypes.guess_file_type(video.name)[0] or "video/*",
            RELATIVE_MEDIA_URL=_printable(relative if relative[:3] == "../" else f"./{relative}"),
        )
    segments, names = _segments(prediction, 1000), prediction.timeline.names
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(segments))
    slots = SubElement(root, "TIME_ORDER")
    tier = SubElement(root, "TIER", LINGUISTIC_TYPE_REF=_TIER, TIER_ID=_TIER)
    for number, (start, end, phase) in enumerate(segments, start=1):
        first, last = f"ts{2 * number - 1}", f"ts{2 * number}"
        SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=first, TIME_VALUE=str(start))
        SubElement(slots, "TIME_SLOT", TIME_SLOT_ID=last, TIME_VALUE=str(end))
        annotation = SubElement(
            SubElement(tier, "ANNOTATION"),
            "ALIGNABLE_ANNOTATION",
            ANNOTATION_ID=f"a{number}",
            CVE_REF=f"phase{names.index(phase)}",
            TIME_SLOT_REF1=first,
            TIME_SLOT_REF2=last,
        )
        SubElement(annotation, "ANNOTATION_VALUE").text = one_line(phase)
    SubElement(
        root,
        "LINGUISTIC_TYPE",
        CONTROLLED_VOCABULARY_REF=_TIER,
        GRAPHIC_REFERENCES="false",
        LINGUISTIC_TYPE_ID=_TIER,
        TIME_ALIGNABLE="true",
    )
    SubElement(root, "LANGUAGE", LANG_ID="und", LANG_LABEL="undetermined (und)")
    vocabulary = SubElement(root, "CONTROLLED_VOCABULARY", CV_ID=_TIER)
    SubElement(vocabulary, "DESCRIPTION", LANG_REF="und")
    for index, phase in enumerate(names):
        entry = SubElement(vocabulary, "CV_ENTRY_ML", CVE_ID=f"phase{index}")
        SubElement(entry, "CVE_VALUE", LANG_REF="und").text = one_line(phase)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + _xml(root)


def label_studio_task(prediction: Prediction, videos: list[Path], rate: float | None) -> str:
    """A task to import, with the prediction as its pre-annotation. Frames count at `rate`."""
    rate = rate if rate and rate >= 1 else label_studio.DEFAULT_RATE
    results = [
        {
            "id": f"segment{number}",
            "type": "timelinelabels",
            "from_name": _TIER,
            "to_name": "video",
            "value": {"ranges": [{"start": start + 1, "end": end}], "timelinelabels": [phase]},
        }
        for number, (start, end, phase) in enumerate(_segments(prediction, rate), start=1)
    ]
    path = (
        f"{videos[0].parent.resolve().name}/{videos[0].name}"
        if videos
        else f"{prediction.name}.mp4"
    )
    data = {
        "video": f"/data/local-files/?d={quote(os.fsencode(path))}",
        label_studio.RATE_KEY: rate,
        label_studio.RECORDING_KEY: prediction.name,
    }
    return json_text(
        [{"data": data, "predictions": [{"model_version": "ssst", "result": results}]}]
    )


def label_studio_config(prediction: Prediction) -> str:
    """The labeling configuration of a project that shows those tasks."""
    view, names = Element("View"), prediction.timeline.names
    labels = SubElement(view, "TimelineLabels", name=_TIER, toName="video")
    for phase, colour in zip(names, phase_colours(names), strict=True):
        SubElement(labels, "Label", value=one_line(phase), background=colour)
    SubElement(view, "Video", name="video", value="$video", frameRate=f"${label_studio.RATE_KEY}")
    return _xml(view)


def _segments(prediction: Prediction, rate: float) -> list[tuple[int, int, str]]:
    """In whole ticks of that rate, rounded down so that each sample keeps its phase."""
    intervals = prediction.intervals()
    edges = [math.floor(round(start * rate, 6)) for start, _, _ in intervals]
    edges.append(math.ceil(round(intervals[-1][1] * rate, 6)))
    ticks = zip(edges, edges[1:], intervals, strict=False)
    return [(start, end, phase) for start, end, (_, _, phase) in ticks if start < end]


def _printable(path: str) -> str:
    return one_line(plain_name(path))


def _xml(root: Element) -> str:
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode") + "\n"
