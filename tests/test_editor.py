"""The review page and `ssst label`, in real browsers."""

import shutil
import urllib.parse

import numpy as np
import pytest
from browser_helpers import TABLET, eventually
from helpers import PHASES, coloured_frames, write_dinov2, write_video
from selenium.webdriver import Keys
from studio_helpers import serving

import ssst_jax
from ssst_jax.labels import registry
from ssst_jax.reports.recording import review
from ssst_jax.reports.recording.prediction import Prediction
from ssst_jax.video.clock import Clock

NAMES = ("=1+1", '</script><img src=x onerror="document.title=1">', 'a & "c", 切开 $data')
SHIFT, CONTROL, LEFT, RIGHT = Keys.SHIFT, Keys.CONTROL, Keys.LEFT, Keys.RIGHT


def show(tab, path, videos):
    """Three phases of 24 s, as long as video c. The model wavers from 30 to 33 s and at 44 s."""
    probabilities = np.eye(3)[np.arange(72) // 24] * 0.97 + 0.01
    probabilities[[30, 31, 32, 44]] = 0.1, 0.5, 0.4
    marked, left = np.arange(72) >= 60, np.outer(72 - np.arange(72), [1, 0.5, 2])
    timeline = ssst_jax.Timeline(NAMES, 1.0, probabilities, marked=marked, estimates=left)
    prediction = Prediction("<b>$x & y", timeline, Clock(72.0, 144))
    path.parent.mkdir(exist_ok=True)
    path.write_text(review.page(path.parent, prediction, videos, offline=False), "utf-8")
    tab.open(path.as_uri())


def labelled(tab):
    return tab.texts("#segments li:not(.proposed) .times :first-child")


def test_the_review_page_lists_segments_and_keys_work_after_any_click(tab, source, tmp_path):
    show(tab, tmp_path / "out/v.html", [shutil.copy(source / "c.mp4", tmp_path / "#1 50% é?.mp4")])
    assert tab.video_time() == 0
    assert tab.driver.title == "<b>$x & y"
    assert tab.texts("#phase-list bdi") == tab.texts("#segments .proposed bdi") == list(NAMES)
    assert not tab.texts("img")
    assert tab.texts("#segments .times span")[2:4] == ["0:24 – 0:48", "0:24"]
    assert tab.texts("#certainty .bar") == ["Unfamiliar"]
    assert tab.run("return document.documentElement.scrollHeight <= innerHeight")
    tab.click("#phase-list li:last-child .total")
    assert tab.video_time() == 48
    tab.click("#marks button")
    assert tab.video_time() == 30
    assert tab.texts("#phase-list .percent") == ["10%", "50%", "40%"]
    assert tab.texts("#remaining") == ["Estimate: 0:42 left (80%: 0:21 to 1:24)"]
    tab.press(Keys.SPACE)
    eventually(lambda: tab.video_time() > 30.1)
    tab.click("#video")
    paused = tab.video_time()
    tab.press(LEFT)
    assert tab.video_time() == pytest.approx(paused - 10, abs=0.5)
    tab.press("+++++")
    assert tab.each("#video", "e.playbackRate") == [16]


def test_a_prediction_is_corrected_by_keys_alone_and_downloaded(tab, source, tmp_path):
    show(tab, tmp_path / "v.html", [source / "c.mp4"])
    tab.video_time()
    assert not labelled(tab)
    tab.press((SHIFT, "a"), RIGHT * 2, ".b")
    assert labelled(tab) == ["0:00 – 0:21", "0:21 – 0:48", "0:48 – 1:12"]
    tab.press(RIGHT, "s", RIGHT, "1", (CONTROL, "z"), (CONTROL, "z"), (CONTROL, "y"))
    assert labelled(tab) == ["0:00 – 0:21", "0:21 – 0:31", "0:31 – 0:48", "0:48 – 1:12"]
    tab.press(Keys.UP, Keys.DELETE, "..", (SHIFT, "1"), Keys.DOWN, RIGHT, "x")
    tab.open((tmp_path / "v.html").as_uri())  # As if the tab had been closed.
    tab.tab_to("#download")
    tab.press(Keys.ENTER)
    table = eventually(lambda: [f for f in tab.downloads.glob("*.csv") if f.stat().st_size])[0]
    spans = registry.read("v.csv", table.read_bytes()).spans
    assert [span[:3] for span in spans.tolist()] == [
        (0, 21, "'=1+1"),
        (21, 31, NAMES[1]),
        (31, 33, ""),
        (33, 33, "'=1+1"),
        (33, 48, ""),
        (48, 58, NAMES[2]),
        (58, 72, ""),
    ]


def test_a_tablet_edits_by_touch(tab, source, tmp_path):
    tab.resize(TABLET)
    show(tab, tmp_path / "v.html", [source / "c.mp4"])
    tab.video_time()
    tab.touch("#segments .accept")
    tab.wait_for("#segments .segment")
    tab.touch("#labels", 24 / 72 + 0.02, 0.2, 12.5 / 72)
    assert labelled(tab) == ["0:00 – 0:12"]
    tab.touch("#filmstrip", 0.2, 50.5 / 72)
    tab.touch("#phase-list li:nth-child(2) .name")
    eventually(lambda: labelled(tab) == ["0:00 – 0:12", "0:50 – 1:12"])
    first, second = tab.each("#marks button", "e.getBoundingClientRect().toJSON()")
    assert first["width"] >= 32
    assert first["right"] <= second["left"]


def test_another_video_is_never_played_in_silence(tab, source, tmp_path):
    frames = coloured_frames(np.arange(9) // 3, seed=0, size=48)
    show(tab, tmp_path / "v.html", [write_video(tmp_path / "c.avi", frames, 1, "mpeg4")])
    tab.wait_for("#cause", "cannot play c.avi")
    tab.click("#proposal", 0.5)
    tab.find("input").send_keys(str(source / "a.mp4"))
    tab.wait_for("#cause", "a.mp4 lasts 0:40, but <b>$x & y lasts 1:12")
    tab.find("input").send_keys(str(shutil.copy(source / "c.mp4", tmp_path / "other.mp4")))
    tab.wait_for("#cause", "but not its name")
    tab.find("input").send_keys(str(source / "c.mp4"))
    eventually(lambda: tab.each("#trouble", "e.hidden")[0])
    assert tab.video_time() == pytest.approx(36, abs=0.2)
    assert tab.find("#change").is_displayed()


def test_a_newcomer_goes_from_raw_videos_to_a_proposal_by_keys_alone(tab, source, tmp_path):
    frames = coloured_frames(np.arange(30) // 10, seed=0, size=48)
    write_video(tmp_path / "in/a.avi", frames, 1, "mpeg4")
    shutil.copy(source / "b.mp4", tmp_path / "in")
    with serving(tmp_path / "in", tmp_path, write_dinov2(tmp_path / "encoder")) as client:
        tab.open(client.address)
        tab.press(*(name + Keys.ENTER for name in (*PHASES, "")))
        eventually(lambda: tab.each("#suggestion a", "e.matches(':focus')")[0])
        tab.tab_to("#videos li:first-child a")
        tab.press(Keys.ENTER)
        tab.wait_for("#time", "0:00 / 0:30")
        tab.video_time()
        tab.press("1", RIGHT, "2")
        tab.tab_to("#next")
        tab.press(Keys.ENTER)
        tab.wait_for("dialog[open]", "Are the labels after 0:11 right?")
        tab.press(Keys.ESCAPE, RIGHT, "3", Keys.END, Keys.ENTER)
        tab.wait_for("h1", "b")
        assert (tmp_path / "in/a.csv").read_text("utf-8-sig").splitlines()[1:] == [
            "0,10,open,marked",
            "10,20,cut,marked",
            "20,30,close,marked",
        ]
        eventually(lambda: tab.texts("#segments .proposed"))
        assert not (tmp_path / "in/b.csv").exists()
        tab.press((SHIFT, "a"))
        tab.wait_for("#saved", "Saved")
        assert "accepted" in (tmp_path / "in/b.csv").read_text("utf-8")
        client.save(1, [(0, 7, 2)])  # As another tab would.
        eventually(lambda: labelled(tab) == ["0:00 – 0:07"])
        tab.open("about:blank")


def test_edits_outlast_a_stopped_server_and_never_overwrite_others(tab, source, tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(source / "a.mp4", tmp_path / "in")
    with serving(tmp_path / "in", tmp_path, phases=PHASES) as client:
        tab.open(f"{client.address}video0")
        tab.video_time()
    tab.press("2")
    tab.wait_for("#saved", "Not saved")
    port = urllib.parse.urlsplit(client.address).port
    with serving(tmp_path / "in", tmp_path, port=port, token="new") as client:
        client.studio.project.name_phases([*PHASES, "added"], [*PHASES, None])
        tab.open(f"{client.address}video0")
        tab.wait_for("#saved", "Saved")
    tab.press(RIGHT, "3")
    (tmp_path / "in/a.csv").write_text("start,end,phase\n0,30,open\n")
    with serving(tmp_path / "in", tmp_path, port=port, token="new"):
        tab.wait_for("dialog[open]", "changed in another tab or program")
        tab.press(Keys.ENTER)
        eventually(lambda: labelled(tab) == ["0:00 – 0:30"])
        tab.open("about:blank")
