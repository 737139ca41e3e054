import pytest

from ssst_jax.data.sources.listing import list_files
from ssst_jax.data.sources.recordings import find_recordings, recordings_at
from ssst_jax.runtime.errors import UserError

LABELS = "start,end,phase\n0,30,a\n30,60,b\n"


@pytest.fixture
def found(tmp_path):
    """Finds the recordings among empty videos at the given paths, and the given tables."""

    def find(videos, tables=None):
        for name, text in ({f"{video}.mp4": "" for video in videos} | (tables or {})).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return find_recordings(list_files(tmp_path))[0]

    return find


@pytest.mark.parametrize(
    ("split", "folders"),
    [
        ("test", "test|test_videos|Testing Set|TestSet|testvideos|holdout|Held-out|cholec80_test"),
        ("test", "02 test|test/videos|train_test_split/test|training/test"),
        ("validation", "val|videos_val|Validation Set|validData|dev|cholec80 validation"),
        ("train", "latest|testis|contest|valve|interval|Val Smith|trainval|train_test_split"),
        ("train", "not_test|non-test|pre-test|Post Test"),
    ],
)
def test_split_folders_go_by_ordinary_names(found, split, folders):
    videos = [f"{folder}/v{index}" for index, folder in enumerate(folders.split("|"))]
    recordings = found([*videos, "other"])
    assert {r.name: r.split for r in recordings} == {"other": "train"} | {
        f"v{index}": split for index in range(len(videos))
    }


@pytest.mark.parametrize(
    "splits",
    [
        {"pre-test/a": "train", "post-test/b": "train"},
        {"upload test/a": "train", "upload test/b": "train"},
        {"train/a": "train", "eval/b": "test"},
        {"x_train/a": "train", "x_val/b": "validation"},
        {"train/a": "train", "eval/b": "validation", "test/c": "test"},
    ],
)
def test_other_folders_settle_an_unclear_name(found, splits):
    assert {str(r.media[0].path.with_suffix("")): r.split for r in found(splits)} == splits


def test_namesakes_take_the_labels_of_their_own_split(found):
    tables = {"train_labels/01.csv": LABELS, "test_labels/01.csv": LABELS}
    recordings = found(["train_videos/01", "test_videos/01"], tables)
    assert [(r.split, r.labels.path.parent.name) for r in recordings] == [
        ("test", "test_labels"),
        ("train", "train_labels"),
    ]


def test_a_namesake_takes_labels_that_are_named_as_its_predictions_are(found):
    first, second = found(["a/01", "b/01"], {"b/b_01.csv": LABELS})
    assert (first.labels, second.name, second.labels.path.name) == (None, "b_01", "b_01.csv")


@pytest.mark.parametrize(
    "layout",
    [
        "Suturing_B001_capture1 Suturing_B001_capture2 | Suturing_B002_capture2",
        "patient1/part1 patient1/part2 patient1/part3 | patient2/part1 patient2/part2",
        "patient1/0912 patient1/extra/1040 | patient12/0800",
        "Smith/Part_1 Smith/Part_2 | Jones/Part_1",
        "patients/Smith/x patients/Smith/y | patients/Jones/z",
        "001/VID1 001/VID2 | 002/VID1 002/VID2",
        "left/op1 right/op1 | left/op2 right/op2",
        "cam1_smith cam2_smith | cam1_jones",
        "smithLeftEye smithRightEye | jones-left jones-right",
        "op1_L op1_R | op2a op2b | op3_1 op3_2 | op4 op4_part2 | op5-1of2 op5-2of2",
        "video01_clip1 video01_clip2 | video02_clip1",
        "train/op1_part1 test/op1_part2 | train/op2_part1",
        "train/op1_part1 train/op1_part2 | test/op1_part1",
        "videos/video_1 | videos/video_2 | videos/video_3",
        "cholec80_video01 | cholec80_video02 | site1_video_1 | site1_video_2 | dr1_a | dr1_b",
        "cholec80_clip1 | cholec80_clip2",
        "video01a video01b | case2_video1 case2_video2",
        "capture_001 | capture_002 | clip1 | clip2 | pt1 | pt2 | video_a | video_b",
        "site1/1 | site1/2 | site2/1 | 2023/a | 2023/b | fold1/c | fold1/d",
        "center1_1 | center1_2 | case_23_001 | case_23_002 | op_2024_1 | op_2024_2",
        "2024-01-05/case1 | 2024-01-05/case2 | 2024-01-06/case3",
        "20240105/a | 20240105/b",
        "2024-01-05/Smith | 2024-01-05/Jones | 20240106/LC3 | 20240106/LC4 | 202402/1 | 202402/2",
        "2024-01-05/VID1 2024-01-05/VID2 | 2024-01-06/VID1",
        "2024-01-05_0830/a 2024-01-05_0830/b | 2024-01-06/0900 2024-01-06/0930",
        "left_colectomy_3 | right_colectomy_3 | hernia_left_1 | hernia_right_1",
        "left_colectomy/1 | right_colectomy/1 | left_videos/2 right_videos/2",
        "left_op1 right_op1 | op2_left_raw op2_right_raw | video_left_3 video_right_3",
        "videos/CH001 | videos/CH002 | cataract_eye_1 | cataract_eye_2 | op1_ch1 op1_ch2",
        "site1_pt1 | site1_pt2 | 2024_pt01 | 2024_pt02 | case_20240105_1 | case_20240105_2",
        "2024_01 | 2024_02 | LC-001-2023 | LC-002-2023 | surgeon1_1 | surgeon1_2 | Hei-Chole12",
        "case01_01 case01_02 | video02_1 video02_2 | video03/1 video03/2 | op4_p1 op4_p2",
        "op1_part_I op1_part_II | op2_part_one op2_part_two | trial3_top trial3_side",
    ],
)
def test_parts_and_cameras_are_one_group_and_nothing_else_is(found, layout):
    expected = [sorted(group.split()) for group in layout.split("|")]
    groups = {}
    for recording in found([video for group in expected for video in group]):
        video = str(recording.media[0].path.with_suffix(""))
        groups.setdefault(recording.group or recording, []).append(video)
    assert sorted(map(sorted, groups.values())) == sorted(expected)


@pytest.mark.parametrize(
    ("stems", "text"),
    [
        ("op1 op2", "op1.mp4\nop2.mp4\n"),
        ("op1 op2", "1\tvideos/op1.mp4\n2\tvideos/op2.mp4\n"),
        ("op1 op2", "video,start,end,phase\nop1,0,30,a\nop2,30,60,b\n"),
        ("1 2", "1,Smith\n2,Jones\n"),
        ("op1 op2", "1,Smith\n2,Jones\n"),
        ("op1 op2", "Smith\nJones\n"),
        ("op1 op2", "Recorded in March.\nAsk before sharing.\n"),
        ("op1 op2", ""),
    ],
)
def test_only_a_label_table_joins_a_folders_videos(found, tmp_path, stems, text):
    recordings = found([f"videos/{stem}" for stem in stems.split()], {"videos.txt": text})
    assert [r.name for r in recordings] == stems.split()
    assert recordings_at(tmp_path) == recordings


@pytest.mark.parametrize("stems", ["1 2", "a b", "part1 part2"])
def test_a_label_table_joins_parts_and_its_faults_are_told(found, tmp_path, stems):
    parts = [f"op/{stem}" for stem in stems.split()]
    (recording,) = found(parts, {"op.csv": LABELS})
    assert (recording.name, len(recording.media)) == ("op", 2)
    with pytest.raises(UserError, match=r"op\.csv, row 4"):
        found(parts, {"op.csv": LABELS + "50,70,c\n"})
    assert len(recordings_at(tmp_path)) == 2


def test_recordings_to_predict_have_their_labels_where_that_is_clear(found, tmp_path):
    tables = {"a-phase.txt": LABELS, "a_pred.csv": LABELS, "b.csv": LABELS, "b.txt": LABELS}
    with pytest.raises(UserError, match="both label b"):
        found("abcd", tables | {"c.csv": LABELS, "c.txt": "A note."})
    alone = [recordings_at(tmp_path / f"{name}.mp4")[0] for name in "abcd"]
    for recordings in (alone, recordings_at(tmp_path)):
        labels = [r.labels and r.labels.path.name for r in recordings]
        assert labels == ["a-phase.txt", None, "c.csv", None]
