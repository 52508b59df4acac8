import asyncio
import io
import json
import os
import time
from pathlib import Path

import aiohttp
import pytest
from PIL import Image

from bitvgg import open_backend
from bitvgg.pictures.images import image_files
from bitvgg.vision.detection.by_regions import RegionDetector
from bitvgg.vision.detection.overlay import Painter
from bitvgg.vision.service.server import Service
from bitvgg.vision.service.uploads import Limits
from support.scenes import BLUE, BLUE_LABEL, LEFT, RED, colour_model, run_refused, scene

TOKEN = "a-long-enough-token"


def png(picture):
    Image.fromarray(picture).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


RED_PNG, BLUE_PNG = png(scene((RED, LEFT))), png(scene((BLUE, LEFT)))


class Client:
    def __init__(self, session, port):
        self.session, self.port = session, port

    async def ask(self, data=RED_PNG, path="/detect", method="POST", **options):
        url = f"http://127.0.0.1:{self.port}{path}"
        async with self.session.request(method, url, data=data, **options) as response:
            return response.status, await response.json()

    async def begin(self, length, body=b"x"):
        """Send only the start of an upload."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        writer.write(
            b"POST /detect HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length + body
        )
        return reader, writer


def served(check, token=None, backend=None, **limits):
    async def run():
        detector = RegionDetector(backend or open_backend("golden", colour_model()))
        service = Service(detector, Painter(colour_model().class_names), None, token, Limits(**limits))
        async with service.listening("127.0.0.1", 0) as port, aiohttp.ClientSession() as session:
            await asyncio.wait_for(check(Client(session, port)), 120)

    asyncio.run(run())


def test_a_client_that_asks_first_is_refused_before_it_sends():
    async def first_line(client, length, token=TOKEN):
        reader, writer = await asyncio.open_connection("127.0.0.1", client.port)
        head = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {length}"
        writer.write(f"POST /detect HTTP/1.1\r\n{head}\r\nExpect: 100-continue\r\n\r\n".encode())
        line = await reader.readline()
        writer.close()
        return int(line.split()[1])

    async def check(client):
        assert [await first_line(client, length) for length in (2**20, 2**20 + 1)] == [100, 413]
        assert await first_line(client, 9, "wrong") == 401
        headers = {"Authorization": f"Bearer {TOKEN}"}
        assert (await client.ask(expect100=True, headers=headers))[1]["objects"][0]["label"] == "red"
        assert (await client.ask(None, "/limits", "GET", headers=headers))[1]["upload_bytes"] == 2**20

    served(check, TOKEN, upload_bytes=2**20)


def test_a_body_and_a_form_give_the_same_objects():
    async def check(client):
        form = aiohttp.FormData({"note": "first"})
        form.add_field("image", RED_PNG, filename="寫真.PNG")
        (_, plain), (_, drawn) = await client.ask(), await client.ask(form, "/detect?annotate")
        assert plain["objects"] == drawn["objects"] and plain["objects"][0]["label"] == "red"
        assert "image" not in plain and drawn["image"].startswith("data:image/jpeg;base64,")

    served(check)


def test_concurrent_requests_take_turns_and_get_their_own_answers():
    backend, inside, crowds = open_backend("golden", colour_model()), [], []

    def predict(images, real=backend.predict):
        inside.append(1)
        time.sleep(0.05)
        crowds.append(len(inside))
        inside.pop()
        return real(images)

    async def check(client):
        answers = await asyncio.gather(*(client.ask(image) for image in [RED_PNG, BLUE_PNG] * 5))
        assert [answer["objects"][0]["label"] for _, answer in answers] == ["red", BLUE_LABEL] * 5

    backend.predict = predict
    served(check, backend=backend)
    assert crowds == [1] * 10


def test_broken_and_oversized_uploads_are_refused():
    async def endless():
        for _ in range(20):
            yield bytes(10_000)

    async def check(client):
        form = {"Content-Type": "multipart/form-data; boundary=x"}
        part = b'--x\r\nContent-Disposition: form-data; name="a"; filename="a"\r\n\r\nunfinished'
        for data, headers, status, cause in [
            (b"", {}, 400, "the upload is empty"),
            (b"text", {}, 400, "not a JPEG"),
            (RED_PNG[:999], {}, 400, "truncated"),
            (png(scene()[..., 0].repeat(2, 0) // 255), {}, 400, "20,000 pixels"),
            (b"text", form, 400, "broken"),
            (part, form, 400, ""),
            (part.replace(b'; filename="a"', b"") + b"\r\n--x--\r\n", form, 400, "holds no file"),
            (bytes(2**17 + 1), {}, 413, "0.125 MiB"),
            (endless(), {}, 413, "0.125 MiB"),
        ]:
            answer = await client.ask(data, headers=headers)
            assert answer[0] == status and cause in answer[1]["error"], answer
        assert (await client.ask())[0] == 200
        assert (await client.ask(None, "/live", "GET"))[0] == 404

    served(check, upload_bytes=2**17, pixels=20_000, held_bytes=200_000)


@pytest.mark.parametrize("limit", ["silent_seconds", "upload_seconds"])
def test_a_stalled_upload_is_refused_while_others_are_served(limit):
    async def check(client):
        reader, writer = await client.begin(1000)
        refusal = asyncio.create_task(reader.readuntil(b"}"))
        assert (await client.ask())[0] == 200
        head, _, body = (await refusal).partition(b"\r\n\r\n")
        assert b" 408 " in head and "too slow" in json.loads(body)["error"]
        writer.close()

    served(check, **{"silent_seconds": 500, "upload_seconds": 500, limit: 1.5})


def test_a_connection_without_a_request_is_closed():
    async def check(client):
        reader, writer = await asyncio.open_connection("127.0.0.1", client.port)
        writer.write(b"POST /det")
        assert await reader.read() == b""
        writer.close()

    served(check, header_seconds=0.2)


@pytest.mark.parametrize("limits", [{"held_uploads": 1}, {"held_bytes": len(RED_PNG) + 5}])
def test_a_full_server_says_so_and_recovers(limits):
    async def check(client):
        _, writer = await client.begin(1000, bytes(10))
        while (await client.ask())[0] != 503:
            pass
        writer.close()
        while (await client.ask())[0] != 200:
            pass

    served(check, **limits)


def test_a_token_guards_everything_but_the_page():
    async def check(client):
        for header, status in [
            ("", 401),
            ("Bearer é", 401),
            (f"Basic {TOKEN}", 401),
            (f"Bearer {TOKEN}", 200),
        ]:
            assert (await client.ask(headers={"Authorization": header}))[0] == status
        assert (await client.ask(None, "/live", "GET"))[0] == 401
        assert (await client.session.get(f"http://127.0.0.1:{client.port}/")).status == 200

    served(check, token=TOKEN)


def test_without_a_token_other_sites_are_refused():
    async def check(client):
        for headers, status in [
            ({"Host": "other.invalid"}, 403),
            ({"Origin": "http://other.invalid"}, 403),
            ({"Host": "[::1]"}, 200),
            ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ]:
            assert (await client.ask(headers=headers))[0] == status

    served(check)


def test_other_addresses_need_a_good_token(capsys, monkeypatch):
    monkeypatch.delenv("BITVGG_TOKEN", raising=False)
    # With no such model, nothing could listen even if the check let this through.
    assert "needs a token" in run_refused(capsys, "serve", "absent.bvgg", "--host", "0.0.0.0")
    assert "at least 12" in run_refused(capsys, "serve", "absent.bvgg", "--token", "short")


@pytest.mark.skipif("BITVGG_SHARED" not in os.environ, reason="BITVGG_SHARED is not set")
def test_sample_files_are_served():
    async def check(client):
        for path in image_files(Path(os.environ["BITVGG_SHARED"], "images")):
            status, answer = await client.ask(path.read_bytes())
            assert status == 200 and ("Landscape" not in path.name or answer["width"] > answer["height"]), (
                path
            )

    served(check)
