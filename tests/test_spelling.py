import numpy as np
import pytest

from ssst_jax.labels import naming, registry, spelling
from ssst_jax.runtime.errors import UserError


def inferred(*operations):
    texts = ["start,phase\n" + "".join(f"{t},{n}\n" for t, n in enumerate(o)) for o in operations]
    files = [registry.read(f"v{i}.csv", text.encode()) for i, text in enumerate(texts)]
    naming.check_counting(files, phases := naming.infer_phases(files))
    return phases


@pytest.mark.parametrize(
    "pair",
    [
        *("Dissection/Disection", "Dissection/Dissectoin", "Haemostasis/Hemostasis"),
        *("Résection/Resection", "Suture/Suturing", "Clip/Clipping", "Port/Ports"),
        *(
            "Mobilisation/Mobilization",
            "Clip and cut/Clip & cut",
            "Port placement/Placement of ports",
        ),
        *("Oesophagotomy/Esophagotomy", "Anastomosis 1/Anastamosis 1", "G1/G01", "Closure/Closing"),
    ],
)
def test_a_file_that_uses_another_spelling_throughout_is_refused(pair):
    usual, slip = pair.split("/")
    with pytest.raises(UserError, match=rf"v1\.csv, row 2: '{slip}' .* of '{usual}'.*--phases"):
        inferred([usual, "x"], [slip, "x", slip, "x", slip], [usual, "x"])


@pytest.mark.parametrize(
    "pair",
    [
        *("Insufflation/Desufflation", "Insufflation/Exsufflation", "G1/G2", "G1/G11", "Cut/Gut"),
        *(
            "Left nodes/Right nodes",
            "Dissection L/Dissection R",
            "Port A/Port B",
            "Step II/Step III",
        ),
        *("Docking/Undocking", "Dissection/Resection", "Incision/Excision", "Traction/Retraction"),
        *("Inflation/Deflation", "Intubation/Extubation", "Abduction/Adduction", "Suture/Suction"),
        *("Gastrotomy/Gastrostomy", "Colotomy/Colectomy", "Pushing needle/Pulling needle"),
        *("Ileal loop/Iliac loop", "Ureter/Urethra", "Clipping/Clamping", "Lavage/Lavage 2"),
        *("Ileostomy/Colostomy", "Left to right/Right to left", "Insertion/Inversion"),
        *("Gastrojejunostomy/Jejunojejunostomy", "Cholecystectomy/Cholecystostomy"),
        *("Ureteral anastomosis/Urethral anastomosis", "盆腔左侧淋巴结清扫/盆腔右侧淋巴结清扫"),
    ],
)
def test_different_phases_with_like_names_pass(pair):
    first, second = pair.split("/")
    assert inferred([first, "x"], [second, "x"], [first, "x"]) == (first, second, "x")


def test_files_must_count_their_ids_alike():
    with pytest.raises(UserError, match=r"v1\.csv: its ids seem to count from 1"):
        inferred("012", "123")
    with pytest.raises(UserError, match=r"v1\.csv: its ids may count from 0 = Preparation"):
        inferred(["Preparation"], "123")
    assert inferred("0123", "123") == tuple("0123")
    assert inferred("123", "1234") == tuple("1234")


def untrained(name, test, listed=False):
    phases = ("Port placement", "Calot triangle dissection", name)
    train = {"a": np.array([0, 1, -1])}
    return spelling.untrained_phases(phases, train, {"b": np.array(test)}, listed)


@pytest.mark.parametrize("name", ["Calot triangle disection", "Calot", "CTD", "Calot diss."])
def test_a_test_phase_that_stands_in_for_a_training_phase_is_refused(name):
    with pytest.raises(UserError, match=r"^b: .*'Calot triangle dissection'.*--phases"):
        untrained(name, [0, 2])
    assert untrained(name, [0, 2], listed=True) == (name,)


def test_other_untrained_phases_are_named():
    assert untrained("Bleeding", [0, 2, -1]) == ("Bleeding",)
    assert untrained("Dissection", [0, 1, 2]) == ("Dissection",)
    assert untrained("Bleeding", [0, 1]) == ()
