import os
import pickle
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

from bitvgg import BitvggError
from bitvgg.data import load_split
from support.data_sets import cifar10_batches, patterns, write_cifar10, write_mnist, write_svhn

COLOUR = patterns(50), patterns(10, seed=1)
GREY = patterns(30, 28, 1), patterns(10, 28, 1, seed=1)


def write_pickles(folder, train, test, protocol=2):
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows, labels in cifar10_batches(train, test):
        (folder / name).write_bytes(pickle.dumps({b"data": rows, b"labels": labels.tolist()}, protocol))
    return folder


def archived(write, name):
    def write_archive(folder, train, test):
        unpacked = write(folder.with_name("unpacked"), train, test)
        folder.mkdir()
        with tarfile.open(folder / name, "w:gz") as archive:
            archive.add(unpacked, "cifar-10-batches")
        return folder

    return write_archive


FORMATS = {
    "cifar binary": (write_cifar10, COLOUR),
    "cifar python": (write_pickles, COLOUR),
    "cifar python 3": (lambda *arguments: write_pickles(*arguments, protocol=4), COLOUR),
    "cifar binary archive": (archived(write_cifar10, "cifar-10-binary.tar.gz"), COLOUR),
    "cifar python archive": (archived(write_pickles, "cifar-10-python.tar.gz"), COLOUR),
    "mnist gzipped": (write_mnist, GREY),
    "mnist plain": (lambda *arguments: write_mnist(*arguments, packed=False), GREY),
    "svhn": (write_svhn, COLOUR),
}


@pytest.fixture(params=FORMATS)
def written(request, tmp_path):
    write, splits = FORMATS[request.param]
    return write(tmp_path / "root" / "set", *splits), splits


def assert_holds(source, splits):
    for name, expected in zip(("train", "test"), splits, strict=True):
        loaded = load_split(source, name)
        assert loaded.images.dtype == np.uint8 and len(loaded.class_names) == 10
        np.testing.assert_array_equal(loaded.images, expected.images)
        np.testing.assert_array_equal(loaded.labels, expected.labels)


def load_both(folder):
    return load_split(folder, "train"), load_split(folder, "test")


def test_every_format_is_recognised_and_read_in_file_order(written):
    assert_holds(*written)


def test_letter_case_and_an_enclosing_folder_do_not_matter(written, tmp_path):
    folder, splits = written
    for path in list(folder.iterdir()):
        path.rename(path.with_name(path.name.upper()))
    (tmp_path / "outer").mkdir()
    folder.rename(tmp_path / "outer" / "inner")
    assert_holds(tmp_path / "outer", splits)


@pytest.mark.parametrize("share", [0, 0.01, 0.45, 0.99])
def test_a_truncated_file_is_named(written, share):
    folder, _ = written
    for path in list(folder.iterdir()):
        whole = path.read_bytes()
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(BitvggError, match=path.name):
            load_both(folder)
        path.write_bytes(whole)


@pytest.mark.parametrize("name", ["cifar binary", "cifar python", "mnist gzipped", "svhn"])
def test_a_missing_file_is_named(name, tmp_path):
    write, splits = FORMATS[name]
    for path in list(write(tmp_path, *splits).iterdir()):
        whole = path.read_bytes()
        path.unlink()
        with pytest.raises(BitvggError, match=f"{path.name.removesuffix('.gz')} is missing"):
            load_both(tmp_path)
        path.write_bytes(whole)


def test_the_archive_itself_can_be_named(tmp_path):
    folder = archived(write_cifar10, "renamed.tgz")(tmp_path / "set", *COLOUR)
    assert_holds(folder / "renamed.tgz", COLOUR)


def test_a_batch_cut_between_records_is_named(tmp_path):
    path = write_cifar10(tmp_path, *COLOUR) / "data_batch_3.bin"
    path.write_bytes(path.read_bytes()[: 4 * 3073])
    with pytest.raises(BitvggError, match=r"data_batch_3\.bin is truncated"):
        load_split(tmp_path, "train")


def test_class_names_come_from_the_data_set_however_they_were_saved(tmp_path):
    names = tuple(f"class {letter}" for letter in "abcdefghij")
    assert load_split(write_cifar10(tmp_path, *COLOUR), "test").class_names[0] == "airplane"
    (tmp_path / "batches.meta.txt").write_bytes(("\ufeff" + "\r\n".join(names) + "\r\n\r\n").encode())
    assert load_split(tmp_path, "test").class_names == names
    (tmp_path / "batches.meta.txt").write_text("only\ntwo\n")
    with pytest.raises(BitvggError, match="labels beyond its 2 classes"):
        load_split(tmp_path, "test")


def test_a_python_2_pickle_is_read(tmp_path):
    """The publisher's files hold their text and pixels as Python 2 strings, which Python 3 cannot write."""
    pixels = bytes(range(256)) * 12
    (tmp_path / "test_batch").write_bytes(
        b"\x80\x02}(U\x04datacnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
        b"(K\x01K\x01M\x00\x0c\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R"
        b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89T\x00\x0c\x00\x00" + pixels + b"tb"
        b"U\x06labels]K\x07au."
    )
    loaded = load_split(tmp_path, "test")
    assert loaded.labels.tolist() == [7]
    assert loaded.images[0].transpose(2, 0, 1).tobytes() == pixels


def test_a_pickle_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "test_batch").write_bytes(pickle.dumps({b"data": MakesAFolder()}))
    with pytest.raises(BitvggError, match=r"asks to run .*mkdir"):
        load_split(tmp_path, "test")
    assert not (tmp_path / "made").exists()


def test_mnist_unpacked_by_a_browser_or_named_with_dots_is_read(tmp_path):
    for path in list(write_mnist(tmp_path, *GREY, packed=False).iterdir()):
        path.rename(path.with_name(path.name.replace("-idx", ".idx") + ".gz"))
    assert_holds(tmp_path, GREY)


def test_a_folder_of_several_data_sets_is_ambiguous(tmp_path):
    write_mnist(tmp_path / "mnist", *GREY)
    write_cifar10(tmp_path / "cifar10", *COLOUR)
    with pytest.raises(BitvggError, match="CIFAR-10, MNIST"):
        load_split(tmp_path, "test")


def test_an_empty_or_absent_folder_is_refused(tmp_path):
    with pytest.raises(BitvggError, match="not a data set"):
        load_split(tmp_path, "test")
    with pytest.raises(BitvggError, match="does not exist"):
        load_split(tmp_path / "absent", "test")


def test_reading_needs_no_training_libraries(tmp_path):
    script = "import sys, bitvgg.data; bitvgg.data.load_split(sys.argv[1], 'test'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, write_mnist(tmp_path, *GREY)], text=True)
    assert not {"torch", "scipy", "pydantic", "cv2"} & set(loaded.split())


@pytest.mark.skipif("BITVGG_DATA" not in os.environ, reason="needs the real data sets")
@pytest.mark.parametrize(
    ("name", "shape", "labels"),
    [("cifar10", (32, 32, 3), [3, 8, 8, 0, 6]), ("mnist", (28, 28, 1), [7, 2, 1, 0, 4])],
)
def test_the_real_test_splits(name, shape, labels):
    split = load_split(Path(os.environ["BITVGG_DATA"], name), "test")
    assert (split.images.shape, split.labels[:5].tolist()) == ((10_000, *shape), labels)
