"""ANVIL's files: tracks of elements in seconds, whose attributes are the labels."""

import collections
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from ssst_jax.labels import documents
from ssst_jax.labels.annotations import Annotations

SUFFIXES = (".anvil",)

type Timed = dict[str, tuple[float, float, Element]]  # A track's elements, by their index.


def read(file: str, content: bytes) -> list[Annotations]:
    """A tier for each attribute of each track."""
    root = documents.parse_xml(file, content)
    if root.tag != "annotation":
        return []
    videos = root.findall("head/video[@master='true']") or root.findall("head/video")
    video = videos[0].get("src", "") if videos else ""
    coder = root.findtext("head/info[@key='coder']", "").strip()
    timed: dict[str, Timed] = {}
    tiers = []
    # Primary tracks come first, as the others refer to them.
    for track in sorted(root.iterfind("body/track"), key=lambda track: "ref" in track.attrib):
        name = track.attrib["name"]
        elements = list(_elements(track, timed[track.attrib["ref"]] if track.get("ref") else {}))
        timed[name] = {element.get("index", ""): (a, b, element) for a, b, element in elements}
        spans = collections.defaultdict(list)
        for start, end, element in elements:
            for each in element.iterfind("attribute"):
                spans[each.attrib["name"]].append((start, end, (each.text or "").strip()))
        for attribute, labels in spans.items():
            names = {"track": name, "attribute": attribute, "coder": coder}
            tiers.append(Annotations.of_tool(file, labels, video, names))
    return tiers or [Annotations.of_tool(file, [], video, {})]


def _elements(track: Element, parent: Timed) -> Iterator[tuple[float, float, Element]]:
    """Each element with its start and end. Secondary tracks take them from their parent's."""
    for element in track.iterfind("el"):
        given = element.attrib
        if "time" in given:
            start = end = documents.number(given["time"])
        elif track.get("type") == "singleton":
            start, end, _ = parent[given["ref"]]
        elif track.get("type") == "span":
            start, end = parent[given["start"]][0], parent[given["end"]][1]
        else:
            start, end = documents.number(given["start"]), documents.number(given["end"])
        yield start, end, element
    for group in track.iterfind("el-group"):  # They subdivide one element of the parent.
        start, end, _ = parent[group.attrib["ref"]]
        if parts := group.findall("el"):
            cuts = [documents.number(part.attrib["start"]) for part in parts[1:]]
            yield from zip([start, *cuts], [*cuts, end], parts, strict=True)
