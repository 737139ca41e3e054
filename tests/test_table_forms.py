"""Tables of many videos, timecodes, inclusive frames and lists, and how they find their videos."""

import json

import numpy as np
import pytest
import tool_helpers as tools
from label_helpers import saved, workbook_of

import ssst_jax
from ssst_jax.data.sources import label_folder
from ssst_jax.data.sources.labelling import SourceLabels
from ssst_jax.data.sources.listing import list_files
from ssst_jax.data.sources.recordings import find_recordings
from ssst_jax.labels import registry, timing
from ssst_jax.runtime.errors import UserError
from ssst_jax.scores.alignment import align
from ssst_jax.video.clock import Clock

PHASES = ("a", "b")
HALVES = [0] * 10 + [1] * 10
SEGMENTS = [(0, 10, "a"), (10, 20, "b")]
CLEAN = "start,end,phase\n0,10,a\n10,20,b"
LONG = "video,start,end,phase\nv,0,10,a\nv,10,20,b\nw.mp4,0:00,0:05,a\nw.mp4,0:05,0:20,b"
EXPECTED = {"v": HALVES, "w": [0] * 5 + [1] * 15}
EMPTY = {"v.mp4": "", "w.mp4": ""}


def written(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def labelled(folder, files, label_fps=None, tier=None):
    """Each recording's phase at each second, were it 20 s at 25 fps."""
    recordings, _ = find_recordings(list_files(written(folder, files)))
    read = {r.name: r.labels.read_labels(tier=tier) for r in recordings if r.labels}
    labels, clock = SourceLabels(read, PHASES, label_fps), Clock(20, round(20 * (label_fps or 25)))
    return {r.name: labels.ids(r, clock, 20, 1).tolist() for r in recordings if r.labels}


def scored(truth, prediction=CLEAN, label_fps=25):
    sides = registry.read("v.txt", truth.encode()), registry.read("p.txt", prediction.encode())
    return align(*sides, PHASES, label_fps)


FORMS = [
    "1 250 a \n251 500 b ",
    "0,249,a\n250,499,b",
    "start_frame,end_frame,phase\n1,250,a\n251,500,b",
    "first frame,last frame,phase\n0,249,a\n250,499,b",
    "a\n" * 250 + "b\n" * 250,
    "phase\r\n" + "0\r\n" * 250 + "1\r\n" * 250,
    "### Frame level recognition: ###\n" + "a " * 250 + "b " * 250,
    "Frame,Phase\n" + "".join(f"07_1_{n + 1:04},{'ab'[n > 249]}\n" for n in range(500)),
    "".join(sorted(f"v/{n}.jpg\t{'ab'[n > 249]}\n" for n in range(0, 500, 25))),
    "start,end,phase\n00:00:00:00,00:00:09:24,a\n00:00:10:00,00:00:19:24,b",
    "Start (hh:mm:ss:frames),End (hh:mm:ss:frames),phase\n0,0:00:09:13,a\n0:00:09:13,20,b",
    "a start,a end,b start,b end\n0,10,10,20",
    "file,start,end,phase\nclip1.mp4,0,10,a\nclip2.mp4,10,20,b",
]


@pytest.mark.parametrize("text", FORMS, ids=lambda text: text[:24])
def test_each_form_prepares_and_scores_alike(tmp_path, text):
    assert labelled(tmp_path, {"v.mp4": "", "v.txt": text}) == {"v": HALVES}
    for both in scored(text), scored(CLEAN, text), scored(text, text):
        assert both.truth.tolist() == both.predicted.tolist()
        assert (both.truth == 0).mean() == 0.5 and len(both.truth) / both.fps == 20


@pytest.mark.parametrize("text", [FORMS[0], FORMS[4], FORMS[7], FORMS[9]], ids=lambda t: t[:24])
def test_a_rate_is_asked_for_where_no_video_tells_it(text):
    with pytest.raises(UserError, match=r"^v\.txt.*--label_fps"):
        scored(text, label_fps=None)


@pytest.mark.parametrize("text", ["0 10 a\n10 20 b", "0,9,a\n10,20,b"])
def test_seconds_with_no_header_stay_seconds_beside_a_rate(text):
    assert scored(text).truth.tolist()[10:] == [1] * 10


@pytest.mark.parametrize(("mark", "seconds"), [(":", 3604.1), (";", 3600.5)])
def test_ntsc_timecodes_run_slow_unless_they_drop_frames(mark, seconds):
    labels = registry.read("v.tsv", f"at\tphase\n01:00:00{mark}15\ta".encode())
    assert timing.timebase(labels, 29.97)(labels.spans.start) == pytest.approx(seconds, abs=0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,end,phase\n0,00:00:10:29,a", "frames up to 29. Say how many"),
        ("start,end,phase\n0.5,00:00:10:00,a", "timecodes for all or none"),
        ("a\n" * 10 + "b\n" * 10, "--label_fps: they would fill it at about 1 fps"),
        ("Case 7\n" + "a\n" * 500, "row 1: 'Case 7' could be a heading"),
        ("went well\nsome bleeding\nno drain", "found no label table"),
        ("case,a,b\nv,0:10,0:12", "starts, ends or durations.*'a start'"),
        ("case,a start,a end,b start,b end\nv,0,10,10,", "row 2: '' is not a time"),
        ("case,a start,b start\nv,0,?", "row 2: '\\?' is not a time"),
        ("video,start,phase\nx,0,a\ny,0,a", "labels 'x', 'y', and not 'v'"),
    ],
    ids=lambda text: text[:24],
)
def test_unclear_forms_name_the_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=rf"v\.txt.*{message}"):
        labelled(tmp_path, {"v.mp4": "", "v.txt": text})


@pytest.mark.parametrize(
    "text",
    [
        "frame,phase\n" + "".join(f"img_{n + 1}.png,{'ab'[n > 9]}\n" for n in range(20)),
        "start_frame,end_frame,phase\n1,10,a\n11,20,b",
        "a\n" * 10 + "b\n" * 10,
    ],
    ids=lambda text: text[:12],
)
def test_labels_from_one_meet_images_from_one(tmp_path, text):
    images = {f"v/img_{n + 1}.png": "" for n in range(20)}
    assert labelled(tmp_path, {**images, "v.txt": text}, label_fps=1) == {"v": HALVES}


def test_a_line_for_each_image_however_they_are_numbered(tmp_path):
    images = {f"v/{25 * n}.png": "" for n in range(20)}
    assert labelled(tmp_path, {**images, "v.txt": "a\n" * 10 + "b\n" * 10}) == {"v": HALVES}


W = [(0, 5, "a"), (5, 20, "b")]
ROWS = [row.split(",") for row in CLEAN.splitlines()]
FOR_ALL = [
    {"all.csv": LONG},
    {"all.csv": LONG.replace("video", "ID")},
    {"all.csv": LONG.replace("w.mp4", "W", 1)},
    {"all.csv": LONG, "v.csv": CLEAN},
    {"v.csv": LONG, "w.csv": LONG},
    {"all.csv": "Case;Phase;Start\nV;a;0\n;b;10\n\nC:\\ops\\w.MP4;a;0\n;b;5"},
    {"all.csv": "Case,Age,a start,b start,c start,End\nv,50,0,10,-,20\nw,61,0:00,0:05,,0:20"},
    {"all.csv": "ID,Start of b,End of b,Start of a,End of a\nv,10,20,0,10\nw,5,20,0,5"},
    {"all.csv": "Case,a,,b,\n,Start,End,Start,End\nv,0,10,10,20\nw,0,5,5,20"},
    {"all.csv": "id,a_start_frame,b_start_frame\nv,0,250\nw,0,125"},
    {"all.csv": "Video,a,b\nv,0:00,0:10\nw,0:00,0:05"},
    {"all.xlsx": saved(workbook_of(v=ROWS, w=[ROWS[0], *W]))},
    {"all.json": json.dumps([tools.task({"x": SEGMENTS}), tools.task({"x": W}, "/ops/w.mp4")])},
    {"x.eaf": tools.elan({"x": SEGMENTS}), "job/annotations.xml": tools.cvat(W, video="w.mp4")},
    {"x.anvil": tools.anvil({"x": SEGMENTS}), "x.csv": tools.boris({"x": W}, "w.mp4")},
    {"all.csv": LONG, "v.json": '{"codec": 1}', "w.xml": "<camera/>", "log.json": "{}\n{}"},
    {"all.csv": LONG, "cases.csv": "video,age,surgeon\nv,50,AB\nw,61,CD"},
]


@pytest.mark.parametrize("files", FOR_ALL, ids=lambda files: "+".join(files))
def test_files_that_name_their_videos(tmp_path, files):
    assert labelled(tmp_path / "truth", EMPTY | files, label_fps=25) == EXPECTED
    halves = {"v_pred.csv": CLEAN, "w_pred.csv": CLEAN, "scores.json": "{}"}
    assert accuracies(tmp_path / "truth", written(tmp_path / "pred", halves)) == [100, 75]


def accuracies(truth, pred, **options):
    scores = ssst_jax.score(truth, pred, label_fps=25, **options)
    return [value for _, value in sorted(scores["strict"]["accuracy"]["per_video"].items())]


def test_both_sides_of_a_score_may_be_one_file(tmp_path):
    halves = LONG.replace("0:05", "0:10")
    files = {"all.csv": LONG, "all_pred.csv": halves, "x.eaf": tools.elan({"a": W, "b": SEGMENTS})}
    truth, pred, tiers = (written(tmp_path, files) / name for name in files)
    assert accuracies(truth, pred) == [100, 75]
    assert accuracies(tiers, pred, tier="a") == [75]
    assert ssst_jax.read_labels(truth, video="w").intervals() == W
    pred.write_text(halves.replace("0:10,a", "ten,a"))
    with pytest.raises(UserError, match=r"all_pred\.csv, row 4: 'ten'"):
        accuracies(truth, pred)


@pytest.mark.parametrize(
    ("videos", "cells", "names"),
    [
        (["case_07.mp4", "case_17.mp4"], ["7", "Case 17"], ["case_07", "case_17"]),
        (["a/v.mp4", "b/v.mp4"], ["a/v.mp4", "D:\\b\\v.mp4"], ["a_v", "b_v"]),
        (["v/1.mp4", "v/2.mp4", "w/0.png", "w/1.png"], ["v", "w"], ["v", "w"]),
    ],
)
def test_names_numbers_and_paths_find_their_recordings(tmp_path, videos, cells, names):
    text = LONG.replace("\nv,", f"\n{cells[0]},").replace("\nw.mp4,", f"\n{cells[1]},")
    found = labelled(tmp_path, dict.fromkeys(videos, "") | {"all.csv": text})
    assert found == dict(zip(names, EXPECTED.values(), strict=True))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"all.csv": LONG, "w.csv": CLEAN}, "both label w"),
        ({"all.csv": LONG.replace("0:05,a", "five,a")}, "all.csv, row 4: 'five' is not a time"),
        ({"all.json": tools.label_studio({"x": W})[:-9]}, "all.json: it is damaged"),
        ({"v.json": "{"}, "v.json: it is damaged"),
        ({"x.eaf": "<ANNOTATION_DOC"}, "x.eaf: it is damaged"),
        ({"all.json": tools.label_studio({"x": W})}, "--label_fps: 24"),
    ],
)
def test_no_fault_leaves_videos_unlabelled_in_silence(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        labelled(tmp_path, EMPTY | files)


def test_an_older_boris_observation_of_two_videos_fits_only_their_folder(tmp_path):
    text = (
        "Observation id,Media file,Total length,Behavior,Behavior type,Start (s),Stop (s)\n"
        "op,1.mp4,{0},a,STATE,0,10\nop,2.mp4,{0},b,STATE,10,20"
    )
    parts = {"op/1.mp4": "", "op/2.mp4": "", "events.csv": text.format(20)}
    assert labelled(tmp_path / "parts", parts) == {"op": HALVES}
    with pytest.raises(UserError, match="not on a longer or joined one"):
        labelled(tmp_path / "one", {"2.mp4": "", "2.csv": text.format(35)})


def test_tasks_that_nobody_has_annotated_are_unlabelled(tmp_path):
    proposed = tools.task({}, "w.mp4", predictions=[{"result": tools.regions(W)}])
    export = json.dumps([tools.task({"x": SEGMENTS}), proposed])
    assert labelled(tmp_path, EMPTY | {"all.json": export}, label_fps=25) == {"v": HALVES}


@pytest.mark.parametrize(
    "files",
    [
        {
            f"v_{n}.anvil": tools.anvil({"x": each}, coder=n)
            for n, each in (("AB", W), ("CD", SEGMENTS))
        },
        {"all.csv": "video,rater,start,phase\nv,AB,0,a\nv,AB,5,b\nv,CD,0,a\nv,CD,10,b"},
    ],
)
def test_raters_are_tiers(tmp_path, files):
    with pytest.raises(UserError, match=r"--tier=AB.*--tier=CD"):
        labelled(tmp_path, EMPTY | files)
    assert labelled(tmp_path, {}, tier="CD") == {"v": HALVES}
    assert labelled(tmp_path, {}, tier="EF,CD,AB") == {"v": HALVES}
    (tmp_path / "v.mp4").unlink()
    assert label_folder.read(tmp_path, ["v"], "CD")["v"].spans.start.tolist() == [0, 10]


def test_steps_are_read_only_on_request():
    text = b"start,phase,step\n0,a,x\n5,a,y"
    assert registry.read("v.csv", text).names == ["a"]
    assert registry.read("v.csv", text, tier="step").names == ["x", "y"]
    with pytest.raises(UserError, match=r"no tier 'stpe'.*--tier=step"):
        registry.read("v.csv", text, tier="stpe")


def test_a_tools_labels_may_cover_little_of_the_video():
    truth = registry.read("v.eaf", tools.elan({"x": [(0, 10, "a")]}).encode())
    prediction = registry.read("v.csv", b"start,end,phase\n0,1000,a")
    assert np.array_equal(align(truth, prediction, PHASES, None).truth, [0] * 10)
