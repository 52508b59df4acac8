"""CVAT's XML, LabelMe and Label Studio's JSON, as the tools' sources write them; and turned shapes."""

import base64
import json
import math

import cv2
import numpy as np
import pytest

from bitvgg import BitvggError
from bitvgg.data import load_split
from bitvgg.data.labels import find_photos
from bitvgg.pictures.boxes import Box, Labelled
from support.labelled import HEIGHT, WIDTH, Shot, coco, write
from support.scenes import run_json

BOX = Box(40, 30, 120, 90)
RED = (Labelled("red", BOX),)
CVAT_BOX = '<box label="red" xtl="40.00" ytl="30.00" xbr="120.00" ybr="90.00" z_order="0"{}/>'
IN_PERCENT = {"x": 25, "y": 25, "width": 50, "height": 50, "rotation": 0}


def album_of(folder, files, pictures=("day/a.png",)):
    for number, name in enumerate(pictures):
        Shot(number).photo(folder / name)
    for name, contents in files.items():
        write(folder / name, contents if isinstance(contents, str) else json.dumps(contents))
    return find_photos(folder)


def boxes_of(folder, files, pictures=("day/a.png",)):
    album = album_of(folder, files, pictures)
    return {photo.path.relative_to(folder).as_posix(): photo.boxes for photo in album.photos}


def image(shapes, name="day/a.png", more=""):
    return f'<image id="0" name="{name}" width="{WIDTH}" height="{HEIGHT}" {more}>{shapes}</image>'


def cvat(*elements, meta=""):
    body = f"<version>1.1</version><meta>{meta}</meta>{''.join(elements)}"
    return {"annotations.xml": f'<?xml version="1.0" encoding="utf-8"?>\n<annotations>{body}</annotations>'}


def shape(kind, *points, label="red", group=None):
    return {"label": label, "points": list(points), "group_id": group, "shape_type": kind, "flags": {}}


def labelme(*shapes, name="day/a.json", picture="a.png", flags=None):
    sizes = {"imageWidth": WIDTH, "imageHeight": HEIGHT}
    return {name: {"flags": flags or {}, "shapes": shapes, "imagePath": picture, "imageData": None, **sizes}}


def region(size=(WIDTH, HEIGHT), **value):
    return {
        "id": "r",
        "original_width": size[0],
        "original_height": size[1],
        "image_rotation": 0,
        "value": value,
    }


def rectangle(label="red", **more):
    return region(**{**IN_PERCENT, "rectanglelabels": [label], **more})


def task(*annotations, link="/data/local-files/?d=day/a.png"):
    """An annotation is its list of results, or the whole object."""
    whole = [one if isinstance(one, dict) else {"result": one, "was_cancelled": False} for one in annotations]
    return {"id": 1, "data": {"caption": "a", "img": link}, "annotations": whole, "predictions": []}


def studio(*tasks):
    return {"project-1-at-2026-01-01-10-00-0a1b2c3d.json": list(tasks)}


def minimal(**results):
    return {"img": "/data/upload/3/0a1b2c3d-a.png", "id": 1, **results, "annotator": 1, "annotation_id": 5}


def voc(inside):
    return {"day/a.xml": f"<annotation><object><name>red</name>{inside}</object></annotation>"}


def tags(**values):
    return "".join(f"<{name}>{value}</{name}>" for name, value in values.items())


@pytest.mark.parametrize(
    "files",
    [
        cvat(image(CVAT_BOX.format("") + '<tag label="sunny"/>')),
        cvat(
            image(
                '<polygon label="red" points="40,60;80,30;120,90"><attribute name="a">1</attribute></polygon>'
            )
        ),
        cvat(image('<ellipse label="red" cx="80" cy="60" rx="40" ry="30"/>')),
        cvat(image('<mask label="red" rle="0, 4800" left="40" top="30" width="80" height="60"/>')),
        cvat(
            image(
                '<polygon label="red" points="40,30;50,30;45,40" group_id="2"/>'
                '<polygon label="red" points="120,90;110,90;115,80" group_id="2"/>'
            )
        ),
        cvat(
            image(
                '<skeleton label="red"><points label="1" outside="0" points="40,30"/>'
                '<points label="2" outside="1" points="0,0"/>'
                '<points label="3" outside="0" points="120,90"/></skeleton>'
            )
        ),
        labelme(shape("rectangle", [120, 30], [40, 90])),
        labelme(shape("rectangle", [40, 30], [120, 30], [120, 90], [40, 90])),
        labelme(shape(None, [40, 60], [80, 30], [120, 90]), picture="..\\before\\it was renamed.png"),
        labelme(shape("mask", [40, 30], [119, 89]), shape("polygon", [0, 0], [9, 9], label="_background_")),
        labelme(
            shape("polygon", [40, 30], [50, 40], group=0), shape("polygon", [99, 70], [120, 90], group=0)
        ),
        labelme(shape("rectangle", [40, 30], [120, 90]), name="saved/mine.json", picture="..\\day\\a.png"),
        studio(task([rectangle(), {"type": "relation", "from_id": "a", "to_id": "b"}])),
        studio(task([rectangle(size=(4 * WIDTH, 4 * HEIGHT + 1))])),
        studio(task([region(points=[[25, 50], [50, 25], [75, 75]], closed=True, polygonlabels=["red"])])),
        studio(task([region(x=50, y=50, radiusX=25, radiusY=25, rotation=0, ellipselabels=["red"])])),
        studio(
            task(
                [
                    region(**IN_PERCENT),
                    region(**IN_PERCENT, labels=["red"]),
                    region(**IN_PERCENT, choices=["old"]),
                ]
            )
        ),
        studio(task([region(**IN_PERCENT), region(**IN_PERCENT, taxonomy=[["colour", "red"]])])),
        studio(task({"result": [rectangle("blue")], "was_cancelled": True}, [rectangle()])),
        studio(minimal(label=[{**IN_PERCENT, "rectanglelabels": ["red"]}])),
        studio(minimal(bbox=[IN_PERCENT], label=[{**IN_PERCENT, "labels": ["red"]}], text=["a"])),
        voc(
            "<polygon>"
            + "".join(f"<pt>{tags(x=x, y=y)}</pt>" for x, y in [(40, 60), (80, 30), (120, 90)])
            + "</polygon>"
        ),
    ],
)
def test_forms_of_the_same_box(tmp_path, files):
    album = album_of(tmp_path, files)
    assert [photo.boxes for photo in album.photos] == [RED] and album.skipped == album.notes == []


def test_a_circle_is_its_centre_and_a_point_on_it(tmp_path):
    boxes = boxes_of(tmp_path, labelme(shape("circle", [80, 60], [98, 84])))
    assert boxes == {"day/a.png": (Labelled("red", Box(50, 30, 110, 90)),)}


def turned_rectangles(degrees):
    """60 by 20 about (80, 60), in each format. OpenCV gives the corners."""
    corners = cv2.boxPoints(((80, 60), (60, 20), degrees)).astype(float)
    attribute = f"<attributes><attribute>{tags(name='rotation', value=degrees)}</attribute></attributes>"
    points = "".join(f"<pt>{tags(x=x, y=y)}</pt>" for x, y in [(50, 50), (110, 50), (110, 70), (50, 70)])
    first = complex(80, 60) + complex(-30, -10) * np.exp(1j * math.radians(degrees))
    percent = {"x": first.real / 1.6, "y": first.imag / 1.2, "width": 60 / 1.6, "height": 20 / 1.2}
    names = [
        f"{axis}_{side}_{end}" for side in ("left", "right") for end in ("top", "bottom") for axis in "xy"
    ]
    one = {"day/a.png": Shot(0)}
    return corners, [
        cvat(image(f'<box label="red" xtl="50" ytl="50" xbr="110" ybr="70" rotation="{degrees}"/>')),
        {"a.json": coco(one, bbox=[50, 50, 60, 20], segmentation=[], attributes={"rotation": degrees})},
        {"a.json": coco(one, bbox=[50, 50, 60, 20, 0.3], segmentation=[corners.ravel().tolist()])},
        voc(f"<bndbox>{tags(xmin=50, ymin=50, xmax=110, ymax=70)}</bndbox>{attribute}"),
        voc(f"<robndbox>{tags(cx=80, cy=60, w=60, h=20, angle=math.radians(degrees))}</robndbox>"),
        voc(f"<robndbox>{tags(**dict(zip(names, corners.ravel(), strict=True)))}</robndbox>"),
        voc(f"{tags(type='bounding_box', polygon=points, attributes=f'a=1, rotation={degrees}')}"),
        labelme(shape("oriented_rectangle", *corners.tolist())),
        labelme(shape("rotation", *corners.tolist())),
        studio(task([rectangle(**percent, rotation=degrees)])),
        {"classes.txt": "red", "day/a.txt": "0 " + " ".join(map(str, (corners / (WIDTH, HEIGHT)).ravel()))},
    ]


@pytest.mark.parametrize("degrees", [0, 30, 90, 200.5, -40])
def test_a_turned_box_gives_its_bounding_box_in_every_format(tmp_path, degrees):
    corners, formats = turned_rectangles(degrees)
    expected = Box(*np.rint([*corners.min(0), *corners.max(0)]).astype(int).tolist())
    for number, files in enumerate(formats):
        assert boxes_of(tmp_path / str(number), files) == {"day/a.png": (Labelled("red", expected),)}, files


def test_a_turned_ellipse_is_bounded_by_its_own_outline(tmp_path):
    outline = cv2.ellipse2Poly((8000, 6000), (4000, 1200), 30, 0, 360, 1) / 100
    expected = Box(*np.rint([*outline.min(0), *outline.max(0)]).astype(int).tolist())
    formats = [
        cvat(image('<ellipse label="red" cx="80" cy="60" rx="40" ry="12" rotation="30"/>')),
        studio(task([region(x=50, y=50, radiusX=25, radiusY=10, rotation=30, ellipselabels=["red"])])),
    ]
    for number, files in enumerate(formats):
        assert boxes_of(tmp_path / str(number), files) == {"day/a.png": (Labelled("red", expected),)}


def test_cvat_subsets_keep_namesakes_apart_and_give_the_splits(tmp_path):
    files = cvat(
        image(CVAT_BOX.format(""), "a.png", 'subset="Train"'),
        image("", "a.png", 'subset="Validation"'),
        image(CVAT_BOX.format("").replace("red", "blue"), "a.png", 'subset="night"'),
        image(CVAT_BOX.format(""), "a.png", 'subset="day"'),
    )
    album = album_of(tmp_path, files, [f"images/{name}/a.png" for name in ("Train", "Validation", "night")])
    assert [(photo.split, photo.labels) for photo in album.photos] == [
        ("train", ["red"]),
        ("validation", []),
        (None, ["blue"]),
    ]
    assert album.layouts == ["CVAT"] and "day/a.png, which is missing" in album.skipped[0]


def test_cvat_tracks_label_the_frames_of_a_video(tmp_path):
    shapes = [CVAT_BOX.format(f' frame="{frame}" outside="{int(frame == 12)}"') for frame in (10, 11, 12)]
    track = f'<track id="0" label="red">{"".join(shapes).replace(" label=", " was=")}</track>'
    frames = [f"images/frame_{frame:06}.PNG" for frame in (10, 11, 12)]
    album = album_of(tmp_path, cvat(track, meta="<job><subset>Test</subset></job>"), frames)
    assert [(photo.split, photo.boxes) for photo in album.photos] == [
        ("test", RED),
        ("test", RED),
        ("test", ()),
    ]
    with pytest.raises(BitvggError, match="several tasks"):
        album_of(tmp_path, cvat(*(track.replace(" id=", f' task_id="{n}" id=') for n in (1, 2))), frames)


@pytest.mark.parametrize(
    ("link", "picture"),
    [
        ("/data/upload/1/0a1b2c3d-a.png", "shots/0a1b2c3d-a.png"),
        ("/data/upload/1/0a1b2c3d-my_nut_1.png", "shots/my nut (1).png"),
        ("http://localhost:8080/data/upload/1/0a1b2c3d-%E5%AF%AB.png", "images/9f8e7d6c__0a1b2c3d-寫.png"),
        ("/data/local-files/?d=mine%5Cday%201%5Ca%2Bb%26c.png", "day 1/a+b&c.png"),
        ("/data/local-files/?d=day/a+b.png", "day/a+b.png"),
        ("s3://bucket/day/50%25.png", "day/50%25.png"),
        ("s3://bucket/day/a.png", "images/9f8e7d6c__a.png"),
        ("https://example.com/day/a%20b.PNG?Signature=x.y", "day/a b.PNG"),
        ("/tasks/7/presign/?fileuri=" + base64.urlsafe_b64encode(b"gs://b/day/a.png").decode(), "day/a.png"),
    ],
)
def test_label_studio_links_lead_to_their_picture(tmp_path, link, picture):
    others = ["shots/ffffffff-a.png", "night/a+b.png"]
    assert boxes_of(tmp_path, studio(task([rectangle()], link=link)), [picture, *others]) == {picture: RED}


def test_label_studio_yolo_and_coco_files_find_the_original_pictures(tmp_path):
    listed = {"notes.json": {"categories": [{"id": 0, "name": "red"}]}}
    files = {**listed, "labels/0a1b2c3d-my_nut.txt": "0 .5 .5 .5 .5", "labels/a%20b.txt": "0 .5 .5 .5 .5"}
    pictures = ["images/a b.png", "images/my nut.png"]
    assert boxes_of(tmp_path / "yolo", files, pictures) == dict.fromkeys(pictures, RED)
    document = coco({"images/20240101-a.png": Shot(0)}, bbox=[40, 30, 80, 60])
    files = {"result.json": {**document, "info": {"contributor": "Label Studio"}}}
    assert boxes_of(tmp_path / "coco", files) == {"day/a.png": RED}
    with pytest.raises(BitvggError, match="which is missing"):
        album_of(tmp_path / "other", {"result.json": document})


def test_a_task_that_nobody_labelled_is_no_empty_scene(tmp_path):
    cases = {
        "a": task([rectangle()]),
        "empty": task([]),
        "skipped": task({"result": [], "was_cancelled": True}),
        "predicted": {**task(), "predictions": [{"result": [rectangle()]}], "drafts": [{"result": []}]},
        "turned": task([rectangle(size=(HEIGHT, WIDTH))]),
        "brushed": task([region(format="rle", rle=[0, 1], brushlabels=["red"])]),
        "dotted": task([region(x=5, y=5, width=0.3, keypointlabels=["red"])]),
        "nameless": task([region(**IN_PERCENT, rectanglelabels=[])]),
    }
    tasks = [{**one, "data": {"image": f"{name}.png"}} for name, one in cases.items()]
    album = album_of(tmp_path, studio(*tasks, task(link="a.png")), [f"{name}.png" for name in cases])
    assert {photo.path.stem: photo.boxes for photo in album.photos} == {"a": RED, "empty": ()}
    causes = [
        "not read",
        "no area",
        "no usable box",
        "no label",
        "not labelled yet",
        "was skipped",
        "rotated",
    ]
    assert all(cause in line for cause, line in zip(causes, album.skipped, strict=True))


@pytest.mark.parametrize(
    "winner", [{"updated_at": "2026-02-01"}, {"updated_at": "2025", "ground_truth": True}]
)
def test_of_several_annotations_the_ground_truth_or_the_newest_counts(tmp_path, winner):
    other = {"result": [rectangle("blue")], "updated_at": "2026-01-01"}
    album = album_of(tmp_path, studio(task(other, {"result": [rectangle()], **winner}, other)))
    assert album.photos[0].boxes == RED and "annotations that differ" in album.notes[0]


CLASSES = {"day/a.png": "cat", "day/b.png": "dog", "night/c.png": "dog", "night/d.png": "cat"}


@pytest.mark.parametrize(
    "files",
    [
        cvat(*(image(f'<tag label="{label}"/>', name) for name, label in CLASSES.items())),
        studio(*(task([{"value": {"choices": [label]}}], link=name) for name, label in CLASSES.items())),
        {
            path: document
            for name, label in CLASSES.items()
            for path, document in labelme(name=name[:-3] + "json", flags={"bird": False, label: True}).items()
        },
    ],
)
def test_tags_without_boxes_are_the_classes(tmp_path, files):
    album = album_of(tmp_path, files, CLASSES)
    assert [photo.folder_class for photo in album.photos] == list(CLASSES.values())
    assert load_split(tmp_path, "train").class_names == ("cat", "dog")


def test_the_command_takes_boxes_and_not_the_folders_and_leaves_out_a_mere_crowd(tmp_path, capsys):
    names = [f"{day}/{number}.png" for day in ("monday", "tuesday") for number in range(3)]
    files = labelme(shape("rectangle", [0, 0], [99, 99], label="__ignore__"), name="monday/0.json")
    for name in names[1:]:
        files |= labelme(shape("rectangle", [40, 30], [120, 90]), name=name[:-3] + "json")
    album_of(tmp_path / "in", files, names)
    report = run_json(capsys, "dataset", tmp_path / "in", "-o", tmp_path / "set", "--size", 8, "--copies", 1)
    assert report["layouts"] == ["LabelMe"] and list(report["classes"]) == ["red"]
    assert sum(split["photos"] for split in report["splits"].values()) == 5
    with pytest.raises(BitvggError, match="LabelMe boxes, not folders by class"):
        load_split(tmp_path / "in", "train")
