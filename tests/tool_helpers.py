"""Writes segments `(start, end, phase)`, in seconds, as each annotation tool exports them."""

import json
from xml.sax.saxutils import escape, quoteattr

RATE = 25


def elan(tiers, video="file:///C:/ops/v.mp4", origin=0):
    slots, body = [], ""
    for name, segments in tiers.items():
        body += f"<TIER TIER_ID={quoteattr(name)}>"
        for start, end, phase in segments:
            n = len(slots)
            slots += [start, end]
            body += (
                f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" TIME_SLOT_REF1="t{n}" '
                f'TIME_SLOT_REF2="t{n + 1}"><ANNOTATION_VALUE>{escape(phase)}</ANNOTATION_VALUE>'
                "</ALIGNABLE_ANNOTATION></ANNOTATION>"
            )
        body += "</TIER>"
    order = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{n}" TIME_VALUE="{round(1000 * time) - origin}"/>'
        for n, time in enumerate(slots)
    )
    return (
        '<ANNOTATION_DOCUMENT><HEADER TIME_UNITS="milliseconds">'
        '<MEDIA_DESCRIPTOR MEDIA_URL="file:///sound.wav" MIME_TYPE="audio/x-wav"/>'
        f'<MEDIA_DESCRIPTOR MEDIA_URL="{video}" MIME_TYPE="video/mp4" TIME_ORIGIN="{origin}"/>'
        f"</HEADER><TIME_ORDER>{order}</TIME_ORDER>{body}</ANNOTATION_DOCUMENT>"
    )


def anvil(tracks, video="v.mp4", coder="AB", more=""):
    body = "".join(
        f'<track name="{name}" type="primary">'
        + "".join(
            f'<el index="{n}" start="{a}" end="{b}"><attribute name="step">{escape(phase)}'
            "</attribute></el>"
            for n, (a, b, phase) in enumerate(segments)
        )
        + "</track>"
        for name, segments in tracks.items()
    )
    head = f'<head><video src="{video}" master="true"/><info key="coder">{coder}</info></head>'
    return f"<annotation>{head}<body>{body}{more}</body></annotation>"


def regions(segments, control="videoLabels"):
    return [
        {
            "type": "timelinelabels",
            "from_name": control,
            "value": {
                "ranges": [{"start": round(RATE * a) + 1, "end": round(RATE * b)}],
                "timelinelabels": [phase],
            },
        }
        for a, b, phase in segments
    ]


def task(tiers, video="/data/upload/3/0a1b2c3d-v.mp4", **fields):
    result = [region for name, segments in tiers.items() for region in regions(segments, name)]
    annotations = [{"id": 1, "completed_by": 1, "result": result}] if tiers else []
    return {"data": {"video": video}, "annotations": annotations, **fields}


def label_studio(tiers, **fields):
    return json.dumps([task(tiers, **fields)])


def cvat_task(segments, number=1, first=0, step=RATE, offset=0, video="v.mp4"):
    """A task's description, and its images."""
    frames = range(first, round(RATE * segments[-1][1]), step)
    images = ""
    for n in frames:
        tags = (f"<tag label={quoteattr(p)}/>" for a, b, p in segments if a <= n / RATE < b)
        images += f'<image id="{offset + n}" task_id="{number}">{"".join(tags)}</image>'
    return (
        f"<task><id>{number}</id><name>job</name><size>{len(frames)}</size><source>{video}</source>"
        f"<start_frame>{first}</start_frame><frame_filter>step={step}</frame_filter></task>"
    ), images


def cvat(segments, **options):
    described, images = cvat_task(segments, **options)
    images = images.replace(' task_id="1"', "")
    return f"<annotations><meta>{described}</meta>{images}</annotations>"


def boris(subjects, video="/home/ab/v.mp4", source=None, lengths="100.000", offset=0):
    header = (
        "Observation id,Source,Time offset (s),Media duration (s),Subject,Behavior,"
        "Behavioral category,Behavior type,Start (s),Stop (s),Media file name"
    )
    rows = [
        f"first look,player #1:{source or video},{offset},{lengths},{subject},{phase},Not defined,"
        f"{'POINT' if a == b else 'STATE'},{a + offset:.3f},{b + offset - (a < b) / 1000:.3f},"
        f"{video}"
        for subject, segments in subjects.items()
        for a, b, phase in sorted(segments, key=lambda segment: segment[2])
    ]
    return "\n".join([header, *rows])
