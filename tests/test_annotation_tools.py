import json
import re
from pathlib import Path

import numpy as np
import pytest
import tool_helpers as tools
from hypothesis import given, settings
from hypothesis import strategies as st
from label_helpers import saved, workbook_of

from ssst_jax.labels import documents, registry, timing
from ssst_jax.labels.intervals import runs
from ssst_jax.labels.video_names import name_of
from ssst_jax.prediction.timeline import Timeline
from ssst_jax.reports.recording import annotation_tools
from ssst_jax.reports.recording.prediction import Prediction
from ssst_jax.runtime.errors import UserError
from ssst_jax.video.clock import Clock

PHASES = ("Préparation", "Cut & <clip>", "Closure")
A, B, C = PHASES
SEGMENTS = [(2, 4, A), (4, 7, B), (8, 10, A)]
EXPECTED = [-1, -1, 0, 0, 1, 1, 1, -1, 0, 0, -1]
OTHER = [(0, 10, C)]
WRITERS = {
    "v.eaf": tools.elan,
    "v.anvil": tools.anvil,
    "v.json": tools.label_studio,
    "v.csv": tools.boris,
    "v.xml": lambda tiers: tools.cvat(tiers["main"]),
}


def read(file, text, **options):
    return registry.read(file, text if isinstance(text, bytes) else text.encode(), **options)


def ids(labels, label_fps=tools.RATE, times=range(11)):
    intervals = timing.to_intervals(labels, PHASES, timing.timebase(labels, label_fps))
    return intervals.at(np.array(times)).tolist()


@pytest.mark.parametrize("file", WRITERS)
@settings(max_examples=15)
@given(truth=st.lists(st.integers(-1, 2), max_size=12).map(lambda ids: [0, 0, *np.repeat(ids, 3)]))
def test_any_labelling_reads_back_from_each_tool(file, truth):
    segments = [(a, b, PHASES[k]) for a, b, k in runs(np.array(truth)) if k >= 0]
    labels = read(file, WRITERS[file]({"main": segments}))
    assert name_of(labels.video) == "v"
    assert ids(labels, times=np.arange(len(truth)) + 0.5) == ids(labels, times=range(len(truth)))
    assert ids(labels, times=range(len(truth))) == truth


@pytest.mark.parametrize("file", ["v.eaf", "v.anvil", "v.json", "v.csv"])
def test_one_flag_chooses_among_tiers_and_the_error_lists_them(file):
    text = WRITERS[file]({"main steps": SEGMENTS, "tools": OTHER})
    with pytest.raises(UserError, match=rf"^{file}.*--tier='main steps', --tier=tools\."):
        read(file, text)
    assert ids(read(file, text, tier="Main Steps")) == EXPECTED
    assert read(file, text, tier="tools").names == [C]
    with pytest.raises(UserError, match=r"no tier 'phases'.*--tier=tools"):
        read(file, WRITERS[file]({"tools": OTHER}), tier="phases")


@pytest.mark.parametrize("file", WRITERS)
def test_overlaps_are_refused_with_their_names(file):
    with pytest.raises(UserError, match=f"^{file}.*(Closure.*Prép|Prép.*Closure).* overlap"):
        read(file, WRITERS[file]({"main": [(0, 6, A), (3, 9, C)]}))


def test_elan_adds_the_videos_origin_and_follows_dependent_tiers():
    text = tools.elan({"main": SEGMENTS}, origin=2000)
    assert ids(read("v.eaf", text)) == EXPECTED

    def with_tier(*parents):
        children = "".join(
            f'<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="r{n}" ANNOTATION_REF="{parent}">'
            f"<ANNOTATION_VALUE>{C}</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>"
            for n, parent in enumerate(parents)
        )
        return text.replace("<TIER ", f'<TIER TIER_ID="sub">{children}</TIER><TIER ')

    assert read("v.eaf", with_tier("a2"), tier="sub").spans.tolist() == [(4, 7, C, 1)]
    assert ids(read("v.eaf", with_tier("a2", "a2"), tier="main")) == EXPECTED
    for unaligned, tier in (
        (with_tier("a2", "a2"), "sub"),
        (text.replace('TIME_VALUE="5000"', ""), "main"),
    ):
        with pytest.raises(UserError, match="no start or end of its own"):
            read("v.eaf", unaligned, tier=tier)


@pytest.mark.parametrize(
    ("kind", "elements", "expected"),
    [
        ("singleton", '<el ref="1">{}</el>', [(4, 7)]),
        ("span", '<el start="0" end="1">{}</el>', [(2, 7)]),
        ("subdivision", '<el-group ref="1"><el/><el start="5">{}</el></el-group>', [(5, 7)]),
        ("primarypoint", '<el time="3.5">{}</el>', [(3.5, 3.5)]),
    ],
)
def test_anvil_tracks_of_every_type(kind, elements, expected):
    body = elements.format('<attribute name="kind">x</attribute>')
    more = f'<track name="sub" type="{kind}" ref="main">{body}</track>'
    text = tools.anvil({"main": SEGMENTS}, more=more).encode("utf-16")
    assert [span[:2] for span in read("v.anvil", text, tier="sub").spans.tolist()] == expected


def test_label_studio_never_counts_at_the_videos_rate():
    labels = read("v.json", tools.label_studio({"main": SEGMENTS}))
    with pytest.raises(UserError, match=r"^v\.json.*--label_fps: 24, unless"):
        timing.timebase(labels, None, video=lambda frames: frames / 25)


@pytest.mark.parametrize(
    ("setting", "rate"), [('framerate="25.0"', 25), ('frameRate="$fps"', 50), ("", 24)]
)
def test_a_webhooks_payload_states_its_rate(setting, rate):
    payload = {
        "annotation": {"result": tools.regions(SEGMENTS)},
        "task": {"data": {"video": "s3://ops/v%201.mp4", "fps": 50}},
        "project": {"label_config": f'<View><Video name="video" {setting}/></View>'},
    }
    labels = read("v.json", json.dumps(payload))
    assert (labels.rate, name_of(labels.video)) == (rate, "v 1")


def test_label_studios_other_shapes():
    values = [region["value"] for region in tools.regions(SEGMENTS)]
    short = [{"video": "/data/local-files/?d=ops/v.mp4", "annotation_id": 4, "labels": values}]
    assert ids(read("v.json", json.dumps(short))) == EXPECTED
    task = tools.task({"main": SEGMENTS})
    task["annotations"][0]["result"][0]["value"]["ranges"][0]["end"] += 1  # Dragged a frame far.
    task["annotations"].append({"was_cancelled": True, "result": tools.regions(OTHER)})
    assert ids(read("v.json", json.dumps(task))) == EXPECTED
    on_sound = [{"value": {"start": a, "end": b, "labels": [name]}} for a, b, name in SEGMENTS]
    task["annotations"][1] = {"completed_by": {"email": "b@example.org"}, "result": on_sound}
    assert ids(read("v.json", json.dumps(task), tier="b@example.org"), None) == EXPECTED


def test_a_pre_annotation_is_never_taken_for_labels():
    predictions = [7, {"model_version": "net", "result": tools.regions(OTHER)}]
    text = tools.label_studio({"main": SEGMENTS}, predictions=predictions)
    assert ids(read("v.json", text)) == EXPECTED
    assert read("v.json", text, as_prediction=True).names == [C]
    with pytest.raises(UserError, match="no labelled region"):
        read("v.json", tools.label_studio({}, predictions=predictions))


def test_cvat_counts_the_videos_frames_whatever_the_task_leaves_out():
    text = tools.cvat(SEGMENTS, first=50, step=5)
    assert ids(read("v.xml", text)) == EXPECTED
    relative = re.sub(r'image id="(\d+)"', lambda n: f'image id="{(int(n[1]) - 50) // 5}"', text)
    assert ids(read("v.xml", relative)) == EXPECTED
    named = re.sub(
        r'<tag label="(.*?)"/>', r'<tag label="x"><attribute name="p">\1</attribute></tag>', text
    )
    assert ids(read("v.xml", named)) == EXPECTED
    with pytest.raises(UserError, match="--label_fps"):
        ids(read("v.xml", tools.cvat(SEGMENTS)), label_fps=None)
    with pytest.raises(UserError, match="export as 'CVAT for images'"):
        read("v.xml", re.sub("<image.*</image>", '<track label="hook"/>', text))


def test_a_cvat_projects_frames_run_on_from_task_to_task():
    (first, images), (second, more) = (
        tools.cvat_task(OTHER, video="w.mp4"),
        tools.cvat_task(SEGMENTS, number=2, offset=250),
    )
    meta = f"<meta><project><tasks>{first}{second}</tasks></project></meta>"
    text = f"<annotations>{meta}{images}{more}</annotations>"
    assert ids(read("v.xml", text)) == EXPECTED
    assert ids(read("w.xml", text)) == [2] * 10 + [-1]


def test_scattered_cvat_tags_are_points():
    labels = read("v.xml", tools.cvat([(1, 1.04, A), (5, 5.04, B), (9, 9.04, C)], step=1))
    assert labels.only_points and labels.spans.start.tolist() == [25, 125, 225]


def test_boris_points_are_no_intervals():
    text = tools.boris({"": [*SEGMENTS, (3, 3, "bleeding"), (7.5, 7.5, "smoke")]}, offset=-60)
    assert ids(read("v.csv", text)) == EXPECTED
    rows = [row.split(",") for row in text.splitlines()]
    assert ids(read("v.xlsx", saved(workbook_of(events=rows, notes=[["x"]])))) == EXPECTED
    assert read("v.csv", tools.boris({"": [(3, 3, A), (5, 5, B)]})).only_points


def test_boris_times_run_on_across_an_observations_videos():
    later = [(0, 22, C), *((a + 20, b + 20, name) for a, b, name in SEGMENTS)]
    text = tools.boris({"": later}, source="u.mp4;v.mp4", lengths="20.000;30.000")
    assert ids(read("v.csv", text)) == [2, 2, *EXPECTED[2:]]
    assert read("u.csv", text).spans.tolist() == [(0, 20, C, 2)]


def test_boris_events_are_paired():
    rows = [f"{t}\t{n}\t{kind}" for a, b, n in SEGMENTS for t, kind in ((a, "START"), (b, "STOP"))]
    text = "\n".join(["Time offset (s)\t0.0", "Time\tBehavior\tStatus", *rows])
    assert ids(read("v.tsv", text)) == EXPECTED
    with pytest.raises(UserError, match=r"row 7: .* not paired"):
        read("v.tsv", text.rpartition("\n")[0])


ENTITIES = '<!DOCTYPE a [<!ENTITY x "y">]><annotation>&x;</annotation>'


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("v.anvil", ENTITIES, "EntitiesForbidden"),
        ("v.xml", "<a>" * 102 + "</a>" * 102, "nested past the limit"),
        ("v.json", "[" * 102 + "]" * 102, "nested past the limit"),
        ("v.json", "[" * 100_000, "nested past the limit"),
        ("v.json", "[]," * documents.MAX_ELEMENTS + "[]", "limit of 2,000,000"),
        ("v.eaf", "<a/>" * (documents.MAX_ELEMENTS + 1), "limit of 2,000,000"),
        ("v.eaf", '<?xml version="1.0" encoding="none"?><a/>', "damaged"),
        ("v.json", tools.label_studio({"a": [(0, 1, "\ud800")]}), "damaged"),
        ("v.json", tools.label_studio({"a": [(0, 1, A)]}).replace("25}", "1e999}"), "damaged"),
        ("v.json", '{"codec": "h264"}', "no labels in a known format"),
    ],
    ids=lambda value: value[:12],
)
def test_limits_and_damage(file, text, message):
    with pytest.raises(UserError, match=f"^{file}.*{message}"):
        read(file, text)


@pytest.mark.parametrize("file", WRITERS)
@settings(max_examples=60)
@given(data=st.data())
def test_a_damaged_export_gives_labels_or_a_message_with_its_name(file, data):
    tokens = re.findall(r'"[^"]*"|[\w.]+|.', WRITERS[file]({"main": SEGMENTS}), re.DOTALL)
    junk = st.sampled_from(["", '""', "null", "[]", "{}", "-1", '"-1"', '"nan"', '"a0"', "1e99"])
    tokens[data.draw(st.integers(0, len(tokens) - 1))] = data.draw(junk)
    try:
        spans = read(file, "".join(tokens)).spans
    except UserError as error:
        assert str(error).startswith(file)
    else:
        assert (np.diff(np.column_stack([spans.start, spans.end]).ravel()) >= 0).all()


@settings(max_examples=25)
@given(
    said=st.lists(st.integers(0, 2), min_size=1, max_size=20),
    fps=st.sampled_from([0.25, 1, 3, 5]),
    rate=st.sampled_from([None, 29.97]),
)
def test_predictions_come_back_from_both_tools_unchanged(said, fps, rate):
    timeline = Timeline(PHASES, fps, np.eye(3)[said])
    prediction = Prediction("ops_v", timeline, Clock(len(said) / fps, len(said)))
    videos = [Path("/ops/v #1.mp4")]
    eaf = annotation_tools.elan_file(prediction, videos, Path("/ops/out"))
    assert 'RELATIVE_MEDIA_URL="../v #1.mp4"' in eaf
    assert ids(read("v.eaf", eaf), None, timeline.times) == said
    (task,) = json.loads(annotation_tools.label_studio_task(prediction, videos, rate))
    assert task["data"]["video"] == "/data/local-files/?d=ops/v%20%231.mp4"
    accepted = read("export.json", json.dumps([task | {"annotations": task["predictions"]}]))
    assert (accepted.video, ids(accepted, None, timeline.times)) == ("ops_v", said)
    config = documents.parse_xml("", annotation_tools.label_studio_config(prediction).encode())
    control = config.find(f"*[@name='{task['predictions'][0]['result'][0]['from_name']}']")
    assert tuple(label.get("value") for label in control) == PHASES
