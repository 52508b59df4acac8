import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from bitvgg import BitvggError
from bitvgg.cli.main import main
from bitvgg.data import download as downloads
from bitvgg.data import load_split
from bitvgg.data.download import SOURCES, Source, download
from support.data_sets import patterns, write_mnist


@pytest.fixture
def published(tmp_path):
    return write_mnist(tmp_path / "published", patterns(20, 28, 1), patterns(10, 28, 1))


@pytest.fixture
def source(published, monkeypatch):
    """A local publisher, whose first address has nothing."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=published)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        checksums = {
            path.name: hashlib.md5(path.read_bytes()).hexdigest() for path in sorted(published.iterdir())
        }
        yield Source((f"{address}/moved", address), checksums, "Cite us.")
        server.shutdown()


def test_the_command_leaves_a_readable_data_set(source, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(SOURCES, "mnist", source)
    assert main(["download", "MNIST", "-o", str(tmp_path / "data")]) == 0
    assert "Cite us." in capsys.readouterr().out
    assert len(load_split(tmp_path / "data", "train")) == 20


def test_whole_files_are_not_fetched_again(source, published, tmp_path):
    files = download(source, tmp_path / "data")
    for path in files:
        (published / path.name).unlink()
    assert download(source, tmp_path / "data") == files


def test_a_mirror_replaces_the_publisher(source, tmp_path):
    with pytest.raises(BitvggError, match=r"cannot fetch .*/empty/t10k-images.*404"):
        download(source, tmp_path / "data", mirror=source.addresses[1] + "/empty/")


def test_a_wrong_checksum_leaves_no_file(source, published, tmp_path):
    first = min(published.iterdir())
    first.write_bytes(first.read_bytes()[:-1])
    with pytest.raises(BitvggError, match=f"{first.name} is truncated or altered"):
        download(source, tmp_path / "data")
    assert not list((tmp_path / "data").iterdir())


def test_an_oversized_answer_is_cut_off(source, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_DOWNLOAD_BYTES", 100)
    with pytest.raises(BitvggError, match="larger than the official file"):
        download(source, tmp_path / "data")


def test_the_users_own_file_of_that_name_is_kept(source, tmp_path):
    own = tmp_path / min(source.checksums)
    own.write_text("mine")
    with pytest.raises(BitvggError, match="not the official file"):
        download(source, tmp_path)
    assert own.read_text() == "mine"
