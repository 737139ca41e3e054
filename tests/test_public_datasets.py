"""The field's data sets, on generated files in their layouts."""

import io
import json
import pickle
import shutil
import tarfile

import numpy as np
import pytest
from helpers import frame_number, numbered_frames, write_video
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from ssst_jax.data import groups
from ssst_jax.labels.formats import multibypass
from ssst_jax.labels.phases import CHOLEC80
from ssst_jax.runtime.errors import UserError


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def video(path, count, rate, first=0):
    write_video(path, numbered_frames(count, first), rate, preset="ultrafast")


def images(pattern, numbers, first=0):
    pattern.parent.mkdir(parents=True)
    for number, rgb in zip(numbers, numbered_frames(len(numbers), first), strict=True):
        Image.fromarray(np.array(rgb)).save(str(pattern).format(number))


def per_frame(header, phases, first=0, separator="\t"):
    return header + "".join(f"{n}{separator}{phase}\n" for n, phase in enumerate(phases, first))


def contents(data):
    """Each recording's split, labels and frames."""
    return {
        op.name: (op.split, op.labels.tolist(), [frame_number(rgb) for rgb in op.frames(72)])
        for op in data.operations
    }


def members(data, group_by=None):
    found = groups.members(groups.assign(data.operations, group_by))
    return [[operation.name for operation in group] for group in found]


def test_jigsaws(folder, prepared):
    eyes = ["B001_capture1", "B001_capture2", "B002_capture1", "C001_capture2", "C002_capture2"]
    for index, eye in enumerate(eyes):
        video(folder / f"Suturing/video/Suturing_{eye}.avi", 60, 30, first=100 * index)
    for trial in ("B001", "B002", "C001"):
        labels = folder / f"Suturing/transcriptions/Suturing_{trial}.txt"
        write(labels, "2 16 G11 \r\n17 31 G2 \r\n")
        write(folder / f"Suturing/kinematics/AllGestures/Suturing_{trial}.txt", "0.1 0.2 0.3")
    data = prepared()
    assert (data.task.phases, data.task.fps) == (("G2", "G11"), 2)
    # Samples show frames 1, 16, 31 and 46, counted from 1.
    assert contents(data) == {
        "Suturing_B001": ("train", [-1, 1, 0, -1], [100, 115, 130, 145]),
        "Suturing_B002": ("train", [-1, 1, 0, -1], [200, 215, 230, 245]),
        "Suturing_C001": ("train", [-1, 1, 0, -1], [300, 315, 330, 345]),
        "Suturing_C002": ("train", [-1, -1, -1, -1], [400, 415, 430, 445]),
    }
    b1, b2, c1, c2 = contents(data)
    assert members(prepared(None)) == [[b1, b2], [c1, c2]]
    assert members(data, r"\d+") == [[b1, c1], [b2, c2]]
    write(labels, "2 16 G11\n17 G2")
    with pytest.raises(UserError, match=r"Suturing_C001\.txt, row 2"):
        prepared()


def test_jigsaws_downloads_in_a_folder(folder, prepared, tmp_path, capsys):
    for index, task in enumerate(["Knot_Tying", "Suturing"]):
        video(tmp_path / f"{task}/video/{task}_B001_capture1.avi", 30, 30, first=index)
        write(tmp_path / f"{task}/transcriptions/{task}_B001.txt", f"1 30 G{12 - index}")
        shutil.make_archive(folder / task, "zip", tmp_path, task)
    (folder / "unrelated.tar").write_text("never opened")
    data = prepared()
    assert data.task.phases == ("G11", "G12")
    assert members(data) == [["Knot_Tying_B001", "Suturing_B001"]]
    assert "Pooling Knot_Tying, Suturing" in capsys.readouterr().err


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_cholec80_as_frames(folder, prepared, tmp_path, packing):
    # The phase changes just after the second image, and precisely at the fourth.
    labels = per_frame("Frame\tPhase\n", np.repeat(CHOLEC80[:3], [26, 49, 26]))
    for name, numbers in (("video01", [1, 2, 3, 4]), ("video41", [2, 3, 4])):
        images(folder / f"cholec80/frames/{name}/{name}_{{:06}}.png", numbers, numbers[0])
        write(folder / f"cholec80/phase_annotations/{name}-phase.txt", labels)
        write(folder / f"cholec80/tool_annotations/{name}-tool.txt", "Frame\tHook\n0\t1\n")
    source = tmp_path / shutil.make_archive(folder, packing, folder) if packing else folder
    assert contents(data := prepared(source)) == {
        "video01": ("train", [0, 0, 1, 2], [1, 2, 3, 4]),
        "video41": ("test", [0, 1, 2], [2, 3, 4]),
    }
    assert prepared(source, label_fps=25).folder == data.folder


def test_images_and_labels_at_different_rates(folder, prepared):
    images(folder / "op/{}.png", range(24))
    write(folder / "op.txt", per_frame("frame\tphase\n", np.repeat(["a", "b"], [275, 25])))
    with pytest.raises(UserError, match="give --image_fps"):
        prepared(label_fps=25)
    expected = ("train", [0] * 11 + [1], list(range(0, 24, 2)))
    assert contents(prepared(label_fps=25, image_fps=2)) == {"op": expected}


def test_cataract101(folder, prepared, capsys):
    for number in (269, 270, 350):
        video(folder / f"cataract-101/videos/case_{number}.mp4", 100, 25, first=number)
    tables = {
        "annotations": "VideoID;FrameNo;Phase 269;1;1 269;26;2 269;50;2 269;75;10 270;0;10 350;0;3",
        "videos": "VideoID;Frames;FPS;Surgeon;Experience 269;100;25;4;1 270;75;25;3;2 "
        "350;100;25;4;1 351;900;25;1;1",
        "phases": "Phase;Meaning " + " ".join(f"{n};p{n}" for n in range(1, 11)),
    }
    for name, text in tables.items():
        write(folder / f"cataract-101/{name}.csv", text.replace(" ", "\r\n"))
    data = prepared()
    assert [op.labels.tolist() for op in data.operations] == [[-1, 0, 1, 9], [9, 9, 9, -1], [2] * 4]
    assert data.task.phases[9] == "p10"
    assert members(data) == [["case_269", "case_350"], ["case_270"]]
    assert "Missing: case_351" in capsys.readouterr().err
    for last, message in (
        ("350;0;11", "row 7: '11' is no phase id"),
        ("350;x", "row 7: it is dam"),
    ):
        damaged = tables["annotations"].replace("350;0;3", last).replace(" ", "\n")
        write(folder / "cataract-101/annotations.csv", damaged)
        with pytest.raises(UserError, match=rf"annotations\.csv, {message}"):
            prepared()


def test_autolaparo(folder, prepared):
    for number in (10, 11, 15):
        video(folder / f"task1/videos/{number}.mp4", 15, 5, first=number)
        write(folder / f"task1/labels/label_{number}.txt", "Frame\tPhase\n0001\t1\n2\t2\n3\t7\n")
    for number in range(5):
        write(folder / f"task2/clips/00{number}.mp4", "never opened")
    data = prepared()
    assert contents(data) == {
        "10": ("train", [0, 1, 6], [10, 15, 20]),
        "11": ("validation", [0, 1, 6], [11, 16, 21]),
        "15": ("test", [0, 1, 6], [15, 20, 25]),
    }
    assert data.task.phases[6] == "Washing"


def test_heichole(folder, prepared):
    for name, table, rate in (("Hei-Chole1", "hei-chole1", 25), ("hei-chole10", "Hei-Chole10", 50)):
        white = [np.full((48, 96, 3), 255, np.uint8)] * rate
        frames = [*white, *numbered_frames(2 * rate)]
        write_video(folder / f"Videos/Full/{name}.mp4", frames, rate, preset="ultrafast")
        write(folder / f"Videos/Skill/{name}_calot.mp4", "never opened")
        labels = per_frame("", np.repeat([0, 1, 6], rate), separator=",")
        write(folder / f"Annotations/Phase/{table}_Annotation_Phase.csv", labels)
        write(folder / f"Annotations/Action/{table}_Annotation_Action.csv", "0,1,0,0,0")
    assert contents(data := prepared()) == {
        "Hei-Chole1": ("train", [0, 1, 6], [4095, 0, 25]),
        "Hei-Chole10": ("train", [0, 1, 6], [4095, 0, 50]),
    }
    assert data.task.phases == CHOLEC80


def bypass_labels(**levels):
    fields = "start", "end", "label_name"
    return json.dumps(
        {k: [dict(zip(fields, x, strict=True)) for x in v] for k, v in levels.items()}
    )


def test_multibypass140(folder, prepared):
    labels = bypass_labels(
        phases=[
            (0, 500, "out_of_body"),
            (500, 2000, "preparation"),
            (900, 1100, "out_of_body"),
            (2000, 4000, "disassembling"),
            (2500, 3500, "severe_index"),
        ],
        steps=[(0, 1000, "s12_omental_lifting"), (1000, 4000, "s2_trocar_placement")],
    )
    for name in ("BBP01", "BBP02", "BBP03", "BBP04"):
        write(folder / f"labels/bern/labels_by70/{name}.mp4.json", labels)
    video(folder / "datasets/BernBypass70/videos/BBP01.mp4", 20, 5)
    video(folder / "datasets/BernBypass70/videos/BBP02.mp4", 20, 5, first=1)
    images(folder / "datasets/BernBypass70/frames/BBP03/BBP03_{:08}.png", [1, 2, 3, 4])
    assert {operation.split for operation in prepared().operations} == {"train"}
    for split, fold, name in (("test", 0, "BBP02"), ("val", 0, "BBP03"), ("test", 1, "BBP01")):
        path = folder / f"labels/bern/labels_by70_splits/labels/{split}/1fps_{fold}.pickle"
        write(path, "")
        path.write_bytes(pickle.dumps({name: [{"Frame_id": f"{name}_00000001"}]}))
    assert contents(prepared()) == {
        "BBP01": ("train", [-1, 0, 10, 10], [0, 5, 10, 15]),
        "BBP02": ("test", [-1, 0, 10, 10], [1, 6, 11, 16]),
        "BBP03": ("validation", [-1, 0, 10, 10], [0, 1, 2, 3]),
    }
    steps = prepared(tier="steps")
    assert steps.task.phases == ("s2_trocar_placement", "s12_omental_lifting")
    assert steps.operations[0].labels.tolist() == [1, 0, 0, 0]


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 5), st.sampled_from("abc")), min_size=1)
)
def test_multibypass_time_has_a_phase_where_only_one_claims_it(entries):
    text = bypass_labels(phases=[(1000 * at, 1000 * (at + n), name) for at, n, name in entries])
    (tier,) = multibypass.read("BBP01.mp4.json", text.encode())
    for second in range(15):
        claims = {name for at, n, name in entries if at <= second < at + n}
        found = [span.name for span in tier.spans if span.start <= second < span.end]
        assert found == ([*claims] if len(claims) == 1 else [])


@pytest.mark.parametrize(
    "files",
    [
        {"case_1.mp4": None, "annotations.csv": "video,start,phase\ncase_1,0,a"},
        {"Suturing_B001_capture1.avi": None, "Suturing_B001_capture1.csv": "start,phase\n0,a"},
        {"video01.mp4": None, "video01.csv": "start,phase\n0,a", "cholec80.tar.gz": "unopened"},
    ],
)
def test_look_alikes_stay_plain_folders(folder, prepared, files):
    for name, text in files.items():
        write(folder / name, text) if text else video(folder / name, 10, 5)
    data = prepared()
    assert (data.folder.parts[-3], data.task.phases) == ("folder", ("a",))


def test_a_tar_archive_is_unpacked_once_and_only_inside_the_data_folder(prepared, tmp_path, capsys):
    video(tmp_path / "a.mp4", 10, 5)

    def pack(*names):
        with tarfile.open(tmp_path / "x.tar", "w") as tar:
            link = tarfile.TarInfo("out")
            link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "in")
            tar.addfile(link)
            for name in names:
                member, content = tarfile.TarInfo(name), (tmp_path / "a.mp4").read_bytes()
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
        return tmp_path / "x.tar"

    archive = pack("../../../../../../up.mp4", f"{tmp_path}/absolute.mp4", "out/linked.mp4")
    assert prepared(archive).folder == prepared(archive).folder
    assert capsys.readouterr().err.count("Unpacked") == 1
    assert len([*tmp_path.rglob("*.mp4")]) == 1 + len([*tmp_path.glob("d/**/*.mp4")]) == 4
    assert [operation.name for operation in prepared(pack("new.mp4")).operations] == ["new"]
    assert len([*tmp_path.glob("d/**/*.mp4")]) == 1


@pytest.mark.parametrize(
    ("packing", "damage"),
    [
        ("gztar", lambda whole: whole[:-20]),
        ("gztar", lambda whole: whole[:-8] + bytes(8)),
        ("xztar", lambda whole: whole[:100] + bytes(8) + whole[108:]),
        ("tar", lambda whole: whole[: whole.index(b"./b.csv")]),
        ("tar", lambda whole: whole.replace(b"./b.csv", b"./c.csv")),
        ("tar", lambda whole: b""),
    ],
)
def test_a_damaged_tar_archive_is_refused(folder, prepared, tmp_path, packing, damage):
    for name in "ab":
        write(folder / f"{name}.csv", "start,phase\n0,a")
    archive = tmp_path / shutil.make_archive(folder, packing, folder)
    archive.write_bytes(damage(archive.read_bytes()))
    with pytest.raises(UserError, match=f"{archive.name}: it is damaged or cut short"):
        prepared(archive)
    assert not [*tmp_path.glob("d/**/*.csv")]


def test_a_tar_archive_that_expands_without_reason_is_refused(prepared, tmp_path):
    member = tarfile.TarInfo("a.mp4")
    member.size = 2 << 30
    (tmp_path / "x.tar").write_bytes(member.tobuf())
    with pytest.raises(UserError, match="100 times its size"):
        prepared(tmp_path / "x.tar")
