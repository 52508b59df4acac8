"""Folders are classes only where no file says otherwise."""

import pytest

from bitvgg import BitvggError
from bitvgg.data import load_split
from bitvgg.data.labels import find_photos
from support.labelled import Shot, write

PICTURES = ["day/a.png", "day/b.png", "night/c.png", "night/d.png"]


def rows(*values, header="", between=","):
    return header + "".join(
        f"{name}{between}{value}\r\n" for name, value in zip(PICTURES, values, strict=True)
    )


def fill(folder, name, contents):
    for number, picture in enumerate(PICTURES):
        Shot(number).photo(folder / picture)
    return write(folder / name, contents)


UNREAD = {
    "CreateML": ("mine.json", '[{"image": "a.png", "annotations": [{"label": "nut", "coordinates": {}}]}]'),
    "VIA": ("via.json", '{"a.png123": {"filename": "a.png", "regions": []}}'),
    "Supervisely": ("ann/a.png.json", '{"size": {}, "objects": []}'),
    "Edge Impulse": ("day/bounding_boxes.labels", '{"version": 1, "boundingBoxes": {"a.png": []}}'),
    "Hugging Face": ("metadata.jsonl", '{"file_name": "day/a.png", "objects": {"bbox": []}}\n'),
    "classes in JSON": ("all.json", '[{"file": "day/a.png", "label": "nut"}]'),
    "classes beside": ("day/a.json", '{"labels": ["nut"]}'),
    "dlib": ("set.xml", "<dataset><images><image file='a.png'><box top='1'/></image></images></dataset>"),
    "VOC of other pictures": ("Annotations/z.xml", "<annotation><object><bndbox/></object></annotation>"),
    "VOC without suffix": ("Annotation/a", "<annotation><object><bndbox/></object></annotation>"),
    "YOLO of other pictures": ("labels/z.txt", "0 .5 .5 .1 .1"),
    "KITTI": ("day/a.txt", "Car 0.00 0 -1.58 587.01 173.33 614.12 200.12"),
    "DOTA": ("labelTxt/a.txt", "imagesource:x\ngsd:1\n1 1 9 1 9 9 1 9 plane 0"),
    "MOT": ("gt/gt.txt", "1,1,912,484,97,109,0,7,1"),
    "WIDER": ("wider_bbx_gt.txt", "day/a.png\n1\n449 330 122 149 0 0"),
    "TensorFlow CSV": ("all.csv", "filename,class,xmin,ymin,xmax,ymax\na.png,day,1,1,9,9".encode("utf-16")),
    "RetinaNet CSV": ("all.csv", rows(*["1,1,9,9,nut"] * 4)),
    "Keras YOLO": ("train.txt", rows(*["1,1,9,9,0"] * 4, between=" ")),
    "Open Images": ("all.csv", "ImageID,XMin,XMax\na,0.1,0.2"),
    "classes in CSV": (
        "all.csv",
        rows(
            "day;nut", "day;bolt", "night;nut", "night;bolt", header="Parts\n\nfile;set;Label\n", between=";"
        ),
    ),
    "classes in a list": ("all.txt", rows(0, 1, 0, 1, between=" ")),
    "VOC masks": ("SegmentationClass/a.png", b""),
    "TFRecord": ("all.tfrecord", b"\x01"),
    "MATLAB": ("devkit/cars_annos.mat", b"MATLAB"),
}


@pytest.mark.parametrize("kind", UNREAD)
def test_annotations_that_are_not_read_refuse_the_folders(tmp_path, kind):
    path = fill(tmp_path, *UNREAD[kind])
    for read in (find_photos, lambda folder: load_split(folder, "train")):
        with pytest.raises(BitvggError, match="holds annotations") as refusal:
            read(tmp_path)
        assert str(refusal.value).split()[0] in (str(path), str(path.parent))
    path.unlink()
    assert find_photos(tmp_path).class_names == ("day", "night")


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("annotations.xml", '<annotations><version>1.1</version><image name="z.png"/></annotations>'),
        ("tasks.json", '[{"data": {"image": "z.png"}, "annotations": []}]'),
        ("day/z.json", '{"shapes": [], "imagePath": "z.png"}'),
    ],
)
def test_annotations_of_missing_pictures_refuse_the_folders(tmp_path, name, contents):
    fill(tmp_path, name, contents)
    with pytest.raises(BitvggError, match=r"no labelled photograph.* names z\.png, which is missing"):
        find_photos(tmp_path)


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("day/a.png.json", '{"title": "a.png", "geoData": {"latitude": 0}}'),
        ("day/a.json", '{"label": "Day"}'),
        ("day/a.txt", "2 nuts, 3 bolts, and a washer"),
        ("day/a.xml", "<camera><iso>100</iso></camera>"),
        ("labels.txt", "day\nnight\n"),
        ("labels.csv", rows("day", "day", "night", "night", header="file,label\n")),
        ("labels.csv", rows(7, 7, 3, 3, header="file,class_id\n")),
        ("all.txt", rows(0, 0, 1, 1, between=" ")),
        ("splits.csv", rows("train", "test", "train", "test")),
        ("sizes.csv", rows(*["160,120,3,900"] * 4, header="file,width,height,depth,bytes\n")),
        ("captions.tsv", rows("a", "b", "c", "d", between="\t")),
        ("log.csv", "epoch,loss,a,b\n1,2,3,4"),
        ("LICENSE", "1 2 3 4"),
        ("model.npz", b"PK"),
    ],
)
def test_other_files_leave_the_folders_their_classes(tmp_path, name, contents):
    fill(tmp_path, name, contents)
    assert find_photos(tmp_path).class_names == ("day", "night")


def test_masks_are_no_class_beside_images_and_one_beside_no_mask(tmp_path):
    for name in ("a/images", "a/masks", "b/no_mask", "b/mask"):
        Shot(0).photo(tmp_path / name / "0.png")
    with pytest.raises(BitvggError, match="masks holds annotations"):
        find_photos(tmp_path / "a")
    assert find_photos(tmp_path / "b").class_names == ("mask", "no_mask")
