"""ELAN's `.eaf` files: tiers of annotations, in milliseconds."""

import collections
import math
from pathlib import PurePath
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from ssst_jax.labels import documents, video_names
from ssst_jax.labels.annotations import Annotations

SUFFIXES = (".eaf",)

type Times = dict[str, tuple[float, float]]  # Each annotation's start and end, by its id.


def read(file: str, content: bytes) -> list[Annotations]:
    root = documents.parse_xml(file, content)
    if root.tag != "ANNOTATION_DOCUMENT":
        return []
    for header in root.iterfind("HEADER[@TIME_UNITS]"):
        if header.attrib["TIME_UNITS"] != "milliseconds":
            raise ValueError("its TIME_UNITS are not milliseconds")
    video, origin = _video(file, root)
    times = _times(root, origin)
    tiers = []
    for tier in root.iterfind("TIER"):
        name = tier.attrib["TIER_ID"]
        spans = [
            (*times[each.attrib["ANNOTATION_ID"]], each.findtext("ANNOTATION_VALUE", "").strip())
            for each in tier.iterfind("ANNOTATION/*")
        ]
        names = {"tier": name, "annotator": tier.get("ANNOTATOR", "")}
        tiers.append(Annotations.of_tool(file, spans, video, names))
    return tiers or [Annotations.of_tool(file, [], video, {})]


def _video(file: str, root: Element) -> tuple[str, float]:
    """The linked video that the file is named after, or else the first, and its offset in ms."""

    def url(media: Element) -> str:
        return unquote(media.get("MEDIA_URL", ""))

    def rank(media: Element) -> tuple[bool, bool]:
        namesake = video_names.name_of(url(media)).casefold() == PurePath(file).stem.casefold()
        return not media.get("MIME_TYPE", "").startswith("audio"), namesake

    media = max(root.iterfind("HEADER/MEDIA_DESCRIPTOR"), key=rank, default=Element(""))
    return url(media), documents.number(media.get("TIME_ORIGIN", 0))


def _times(root: Element, origin: float) -> Times:
    """Seconds in the video. NaN where ELAN itself knows only the order."""
    slots = {
        slot.attrib["TIME_SLOT_ID"]: (documents.number(value) + origin) / 1000
        if (value := slot.get("TIME_VALUE"))
        else math.nan
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT")
    }
    times: Times = {
        each["ANNOTATION_ID"]: (slots[each["TIME_SLOT_REF1"]], slots[each["TIME_SLOT_REF2"]])
        for each in (element.attrib for element in root.iter("ALIGNABLE_ANNOTATION"))
    }
    dependents = collections.defaultdict(list)
    for tier in root.iterfind("TIER"):
        parents = {
            each.attrib["ANNOTATION_ID"]: each.attrib["ANNOTATION_REF"]
            for each in tier.iter("REF_ANNOTATION")
        }
        counts = collections.Counter(parents.values())
        for child, parent in parents.items():
            # Several that divide one parent have no times of their own.
            dependents[parent].append((child, counts[parent] == 1))
    waiting = list(times)
    for parent in waiting:
        for child, whole in dependents.pop(parent, []):
            times[child] = times[parent] if whole else (math.nan, math.nan)
            waiting.append(child)
    return times
