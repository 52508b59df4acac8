"""What one label file or class list may hold, and what each mistake is called."""

import json

import numpy as np
import pytest
from PIL import Image

from bitvgg import BitvggError
from bitvgg.data.labels import find_photos
from bitvgg.data.labels.voc import write_voc
from bitvgg.pictures.boxes import Box, Labelled
from support.labelled import Shot, coco, write
from support.scenes import save, scene

BOX = Box(40, 30, 120, 90)
CENTRED = ".5 .5 .5 .5"


def read(folder, files):
    """The boxes of a.png, or None if it is skipped, and the album. b.png is always in order."""
    Shot(0).photo(folder / "a.png")
    Shot(1).photo(folder / "b.png")
    Shot(1).voc(folder / "b.xml")
    for name, contents in files.items():
        write(folder / name, json.dumps(contents) if isinstance(contents, dict) else contents)
    album = find_photos(folder)
    return {photo.path.name: photo.boxes for photo in album.photos}.get("a.png"), album


def voc(*boxes, inside=""):
    edges = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    objects = "".join(f"<object><name>red</name>{inside}{edges.format(*box)}</object>" for box in boxes)
    return f"<annotation>{objects}</annotation>"


def yolo(text, names="blue\nred"):
    return {"a.txt": text, "classes.txt": names}


def yaml(text, line=f"1 {CENTRED}"):
    return {"a.txt": line, "data.yaml": text}


def notes(**ids):
    return {"notes.json": {"categories": [{"id": number, "name": name} for name, number in ids.items()]}}


def json_with(**annotation):
    document = coco({"a.png": Shot(0)}, **{"bbox": [40, 30, 80, 60], **annotation})
    return {"result.json": document}


@pytest.mark.parametrize(
    "files",
    [
        yolo(f"\ufeff1 {CENTRED}\r\n\r\n", "\ufeffblue \r\nred\r\n\r\n"),
        yolo(f"1.0\t{CENTRED} 0.93"),
        yolo("1 .25 .5 .5 .25 .75 .75"),
        yolo("1 .25 .25 .75 .25 .75 .75 .25 .75"),
        yolo(f"2 {CENTRED}", "blue\n\nred\ngreen"),
        yolo(f"0 {CENTRED}", "red\rblue\r"),
        yaml("names: ['', red, green]"),
        yaml("names:\n  0:\n  2: green\n  1: red\ntest:"),
        yaml("names: [no, red]\nkpt_shape: [2, 2]", f"1 {CENTRED} .1 .1 .9 .9"),
        yaml("names: [no, red]\nkpt_shape: [1, 3]", f"1 {CENTRED} .1 .1 2"),
        {"a.xml": voc((120, 90, 40, 30))},
        {"a.xml": voc((40.2, 89.9, 120, 30))},
        {"a.xml": voc(BOX, inside="<part><name>hand</name><bndbox><xmin>1</xmin></bndbox></part>")},
        {"a.xml": voc(BOX).encode("utf-16")},
        json_with(),
        json_with(category_id=3.0, image_id=0.0),
        {**yolo(f"2 {CENTRED}", "red\nblue"), **notes(red=2, blue=0)},
        {"a.txt": f"1000 {CENTRED}", **notes(blue=1, red=1000)},
        {**yolo(f"1 {CENTRED}"), "notes.json": {"author": "me"}},
        yolo(f"1\xa0{CENTRED}", "blue\n\u200bred\xa0\0"),
        json_with(bbox=["120", 90, -80, -60], category_id="3"),
        json_with(bbox=[], segmentation=[[40, 30, 50, 40, 45, 60], [120, 90, 110, 80, 100, 85]]),
    ],
)
def test_forms_of_the_same_box(tmp_path, files):
    boxes, album = read(tmp_path, files)
    assert boxes == (Labelled("red", BOX),) and album.skipped == []


@pytest.mark.parametrize(
    "files",
    [
        {"a.xml": voc((5, 5, 5, 5), BOX)},
        {"a.xml": voc(BOX, (200, 5, 300, 50))},
        yolo(f"1 .5 .5 0 .1\n1 {CENTRED}"),
    ],
)
def test_a_box_without_area_is_dropped_alone_and_listed(tmp_path, files):
    boxes, album = read(tmp_path, files)
    assert boxes == (Labelled("red", BOX),)
    assert len(album.skipped) == 1 and "one box of 'red'" in album.skipped[0]


def test_a_crowd_is_neither_an_object_nor_background(tmp_path):
    files = json_with()
    files["result.json"]["annotations"].append(
        {"image_id": 0, "category_id": 3, "bbox": [0, 0, 9, 9], "iscrowd": 1}
    )
    boxes, album = read(tmp_path, files)
    assert boxes == (Labelled("red", BOX),) and album.photos[0].crowds == (Labelled("red", Box(0, 0, 9, 9)),)


@pytest.mark.parametrize("files", [yolo(""), {"a.xml": voc()}])
def test_a_file_without_boxes_marks_an_empty_scene(tmp_path, files):
    assert read(tmp_path, files)[0] == ()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (yolo("0 45 60 50 60"), "far above 1"),
        (yolo("0 0,5 .5 .1 .1"), "'0,5', not a number"),
        (yolo("0 nan .5 .1 .1"), "not a number"),
        (yolo(f"0.5 {CENTRED}"), "not a whole number"),
        (yolo("0 .5 .5 0 .1"), "no usable box"),
        (yolo(f"0 {CENTRED}\n0 .5 .5"), "line 2"),
        (yolo(f"0 {CENTRED}".encode("utf-16")), "save it as UTF-8"),
        ({"a.xml": "<annotation><object>"}, "no element"),
        (
            {"a.xml": "<annotation><imagesize><nrows>9</nrows><ncols>8</ncols></imagesize></annotation>"},
            "8×9",
        ),
        ({"a.xml": "<svg/>"}, "has no annotation"),
        ({"a.xml": "<annotation><object><name>a</name></object></annotation>"}, "xmin is missing"),
        (yolo(f"0 {CENTRED} -0.4"), "ends in an angle"),
        (yolo(f"0 {CENTRED} 1.57"), "ends in an angle"),
        (json_with(bbox=[40, 30, 80, 60, 0.5]), "has an angle"),
        (json_with(angle=30), "has an angle"),
        (json_with(bbox=[1e308, 0, 1e308, 9], attributes={"rotation": 9}), "too large"),
        ({"a.json": '{"shapes": [{"label"'}, "not valid JSON"),
        ({"a.json": {"shapes": [{"label": "a"}], "imagePath": "a.png"}}, "lacks its 'points'"),
        (json_with(bbox=[1, 2, 3]), "neither a bbox"),
        (json_with(bbox=[1, 2, 3, None]), "bbox is missing"),
        ({**json_with(), "old.json": json_with(category_id=7)["result.json"]}, "twice, and differently"),
    ],
)
def test_a_bad_label_skips_its_photograph_and_names_the_cause(tmp_path, files, cause):
    boxes, album = read(tmp_path, files)
    assert boxes is None and cause in album.skipped[-1]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (
            yolo(f"2 {CENTRED}"),
            r"line 1 of .*a\.txt has class 2, but .*classes\.txt names only classes 0 to 1",
        ),
        ({**yolo(f"1 {CENTRED}"), **notes(blue=0, red=2)}, r"class 1, but .*notes\.json gives it no name$"),
        ({**yolo(f"0 {CENTRED}"), **notes(blue=0, pink=1)}, "disagree: only one of .* has 'red'"),
        ({**yolo(f"0 {CENTRED}"), **notes(blue=0, red=0)}, "id 0 to both"),
        ({**yolo(f"0 {CENTRED}"), **notes(blue=0, red=10**12)}, "ids are numbers from 0"),
        ({**yolo(f"0 {CENTRED}"), "notes.json": '{"categories": [{"id'}, r"notes\.json is not valid JSON"),
        ({**yaml("names: [blue, red]"), **notes(blue=1, red=0)}, "disagree: class 0"),
        ({"annotations.xml": "<annotations><image"}, "not well-formed"),
        ({"annotations.xml": ""}, "not well-formed"),
        ({"tasks.json": '[{"annotations": ['}, "not valid JSON"),
        ({"tasks.json": '[{"data": {"image": "a.png"}, "annotations": [1]}]'}, "not as Label Studio"),
        (yolo(f"-1 {CENTRED}"), "has class -1"),
        (yolo(f"1 {CENTRED}", "blue\n\nred"), "has class 1, .* no name .line 2 is blank"),
        (yolo(f"0 {CENTRED}", "grün".encode("cp1252")), r"classes\.txt is not UTF-8 text; save it as UTF-8"),
        (yolo(f"0 {CENTRED}", "red".encode("utf-16")), "save it as UTF-8"),
        (yolo(f"0 {CENTRED}", "\n"), r"classes\.txt is empty"),
        ({"a.txt": f"0 {CENTRED}"}, "lacks its class names"),
        ({**yolo(f"0 {CENTRED}"), **yaml("names: [red, blue]")}, "disagree: class 0 is 'red' in"),
        (yaml("names: [a, '', c]"), "has class 1, .* no name"),
        (yaml("names: {0: a, 2: c}"), r"data\.yaml: `names` has no class 1"),
        (yaml("names: {1: a, 2: c}"), "no class 0"),
        (yaml("names: {a: 0}"), "'a' where a class number belongs"),
        (yaml("names:\n  0: a\n  1: b\n  1: c"), "names class 1 twice"),
        (yaml(""), r"data\.yaml is empty"),
        (yaml("nc: 2"), "has no `names`"),
        (yaml("- a"), "has no `names`"),
        (yaml("names: a, b"), "must be a list"),
        (yaml("names: [[a], b]"), "must be a list"),
        (yaml("nc: 3\nnames: [a, b]"), "`nc: 3`, but 2 names"),
        (yaml("names: [a, b"), "not valid YAML"),
        (yaml("names: [grün, b]".encode("cp1252")), "save it as UTF-8"),
        (yaml("names: [a, b]\nval: {a: b}"), "`val` must be a path"),
        (json_with(category_id=5), "class 5, which `categories` does not name"),
        (json_with(image_id=5), "image 5"),
        ({"result.json": {**coco({}), "images": [{"id": 1}]}}, "lacks its 'file_name'"),
        ({"result.json": {**coco({}), "images": [1]}}, "lists of objects"),
        ({"result.json": {**coco({}), "categories": [{"id": 1, "name": n} for n in "ab"]}}, "id 1 to both"),
        ({"mine.json": '{"images": [{"id'}, r"mine\.json is not valid JSON"),
        ({"instances_val.json": ""}, "not valid JSON"),
    ],
)
def test_a_fault_that_could_shift_or_lose_a_class_stops_the_reading(tmp_path, files, cause):
    with pytest.raises(BitvggError, match=cause):
        read(tmp_path, files)


@pytest.mark.parametrize(
    "blank", ["\xa0", "\u202f", "\u3000", "\u2009", "  ", "\t", "\u2060 ", " \u200b", "\u200e \xad"]
)
def test_what_cannot_be_seen_makes_no_new_class(tmp_path, blank):
    for name, spelled in (("a", "hex nut"), ("b", f"\ufeffHex{blank}nut{blank}")):
        Shot(0).photo(tmp_path / "folders" / spelled / "a.png")
        write_voc(
            Shot(0).photo(tmp_path / f"voc/{name}.png").with_suffix(".xml"), scene(), [Labelled(spelled, BOX)]
        )
    assert (
        find_photos(tmp_path / "folders").class_names
        == find_photos(tmp_path / "voc").class_names
        == ("hex nut",)
    )


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_boxes_are_for_the_upright_picture(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / f"a{suffix}", np.rot90(scene()), exif=exif)
    write_voc(tmp_path / "a.xml", scene(), [Labelled("red", Box(100, 0, 160, 20))])
    assert find_photos(tmp_path).photos[0].boxes[0].box == Box(100, 0, 160, 20)
    write_voc(tmp_path / "a.xml", np.rot90(scene()), [Labelled("red", BOX)])
    with pytest.raises(BitvggError, match="rotated or resized"):
        find_photos(tmp_path)
