import hashlib
import random
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler

import pytest

from bitvgg import BitvggError
from bitvgg.cli.main import main
from bitvgg.data import download as downloads
from bitvgg.data import load_split
from bitvgg.data.download import SOURCES, RemoteFile, download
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
        yield RemoteFile((f"{address}/moved", address), checksums, "Cite us.")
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
    assert not list((tmp_path / "data").iterdir())


def test_the_users_own_file_of_that_name_is_kept(source, tmp_path):
    own = tmp_path / min(source.checksums)
    own.write_text("mine")
    with pytest.raises(BitvggError, match="not the official file"):
        download(source, tmp_path)
    assert own.read_text() == "mine"


CONTENT = random.Random(0).randbytes(1000)


class Unsteady(BaseHTTPRequestHandler):
    """Each answer breaks off after the next of the server's `allowances` of bytes, while there are any."""

    def do_GET(self):
        asked = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
        self.server.asked.append(asked)
        start = asked if self.server.can_skip else 0
        if start >= len(CONTENT):
            return self.send_error(416)
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(CONTENT) - 1}/{len(CONTENT)}")
        self.send_header("Content-Length", str(len(CONTENT) - start))
        self.end_headers()
        self.wfile.write(CONTENT[start:][: self.server.allowances.pop(0) if self.server.allowances else None])


@pytest.fixture
def unsteady(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "RETRY_SECONDS", 0)
    with HTTPServer(("127.0.0.1", 0), Unsteady) as server:
        server.asked, server.allowances, server.can_skip = [], [], True
        address = f"http://127.0.0.1:{server.server_port}"
        server.source = RemoteFile((address,), {"set.bin": hashlib.md5(CONTENT).hexdigest()}, "")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_broken_transfer_goes_on_from_where_it_broke(unsteady, tmp_path):
    unsteady.allowances = [100, 0, 0, 200, 0, 300]
    download(unsteady.source, tmp_path)
    assert unsteady.asked == [0, 100, 100, 100, 300, 300, 600]
    assert contents(tmp_path) == {"set.bin": CONTENT}


def test_the_next_run_resumes_what_one_gave_up(unsteady, tmp_path):
    unsteady.allowances = [400, 0, 0, 0]
    with pytest.raises(BitvggError, match=r"broke off; .*set.bin.part holds .* again to resume"):
        download(unsteady.source, tmp_path)
    assert contents(tmp_path) == {"set.bin.part": CONTENT[:400]}
    download(unsteady.source, tmp_path)
    assert unsteady.asked == [0, 400, 400, 400, 400]
    assert contents(tmp_path) == {"set.bin": CONTENT}


def test_a_server_that_cannot_skip_starts_over(unsteady, tmp_path):
    unsteady.can_skip, unsteady.allowances = False, [400, 100]
    download(unsteady.source, tmp_path)
    assert unsteady.asked == [0, 400, 400]
    assert contents(tmp_path) == {"set.bin": CONTENT}


@pytest.mark.parametrize(
    ("left", "asked"),
    [(CONTENT, [1000]), (bytes(400), [400, 0]), (CONTENT + b"more", [1004, 0])],
    ids=["whole", "damaged", "too long"],
)
def test_what_an_earlier_run_left_is_used_only_if_it_is_right(unsteady, tmp_path, left, asked):
    (tmp_path / "set.bin.part").write_bytes(left)
    download(unsteady.source, tmp_path)
    assert unsteady.asked == asked
    assert contents(tmp_path) == {"set.bin": CONTENT}


def test_a_folder_serves_as_a_mirror(source, published, tmp_path):
    download(source, tmp_path / "data", mirror=published.as_uri())
    assert contents(tmp_path / "data") == contents(published)
