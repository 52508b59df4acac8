from pathlib import Path

import numpy as np
import pytest

from bitvgg import BitvggError, load_model
from bitvgg.data import Split, load_for_model
from bitvgg.data.class_names import labels_among
from bitvgg.importing.classes import refuse_other_order
from support.colour_networks import COLOURS, write_pictures

TWELVE = [(r, g, b) for r in (30, 130, 230) for g in (40, 210) for b in (60, 190)]


@pytest.mark.parametrize(
    "names",
    [
        sorted(map(str, range(12))),
        [*map(str, range(12))],
        [*map(str, range(1, 5))],
        [f"grade {number}" for number in range(12)],
        ["Zebra", "ant", "bee"],
        ["ant", "bee", "Zebra"],
    ],
    ids=["text order", "numeric order", "from one", "numbered words", "capitals first", "any case"],
)
def test_the_data_show_which_usual_order_is_the_networks(bitvgg, network, names):
    write_pictures(Path("named/test"), dict(zip(names, TWELVE, strict=False)), count=4)
    report = bitvgg(f"import {network('unit', TWELVE[: len(names)])} -o m.bvgg --data named")
    assert list(load_model("m.bvgg").class_names) == names
    assert report["accuracy"] == bitvgg("eval m.bvgg --data named")["accuracy"] == 100


@pytest.mark.parametrize("options", ["", "--scale 1/255"])
def test_any_other_order_is_refused_and_printed(bitvgg, network, options):
    message = bitvgg.refusal(f"import {network('unit')} -o m.bvgg --data data {options}")
    assert message.endswith(f"--classes {','.join(COLOURS)}\n")


def test_few_pictures_of_many_classes_show_no_other_order():
    labels, predictions = np.random.default_rng(0).integers(300, size=(2, 400))
    assert (
        refuse_other_order(tuple(map(str, range(300))), [predictions], labels, predictions == labels) is None
    )


def test_data_with_fewer_classes_cannot_name_the_networks(bitvgg, network):
    write_pictures(Path("two/test"), {name: COLOURS[name] for name in ("red", "blue")})
    path = network("unit")
    assert "--classes" in bitvgg.refusal(f"import {path} -o m.bvgg --data two")
    assert bitvgg(f"import {path} -o m.bvgg --data two --classes {','.join(COLOURS)}")["accuracy"] == 100


@pytest.mark.parametrize("command", ["eval cifar10", "vectors cifar10 -o x.bvec"])
def test_no_command_matches_classes_by_position(bitvgg, command):
    write_pictures(
        Path("plural/test"), {f"{name}s": (0, 0, 0) for name in load_model("cifar10").class_names}, 1
    )
    assert "'airplanes', which the model lacks" in bitvgg.refusal(f"{command} --data plural")


def test_arrays_with_no_names_give_class_numbers(tmp_path):
    x, y = np.zeros((3, 32, 32, 3), np.uint8), [7, 2, 7]
    np.savez(tmp_path / "a.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    assert load_for_model(load_model("cifar10"), tmp_path / "a.npz").labels.tolist() == y


def test_letter_case_counts_only_where_it_tells_classes_apart():
    def numbers(known, *names):
        return labels_among(known, Split(None, np.arange(len(names)), names)).tolist()

    assert numbers(["a", "A", "b c"], "A", "B\u00a0C", "a") == [1, 2, 0]
    with pytest.raises(BitvggError, match="2 of that name"):
        numbers(["crane", "crane", "cat"], "crane")
