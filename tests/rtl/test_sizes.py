"""Engines of the user's own size."""

import json
import random
import re

import pytest

from bitvgg import BitvggError, open_backend
from bitvgg.cli.main import main
from bitvgg_flow.design import Design
from bitvgg_flow.lint import lint
from bitvgg_sim.signoff.regression import regress
from bitvgg_target.config import CONFIGS, LANES, MAP_DEPTHS, WEIGHT_DEPTHS, named_config, sized_config
from support.pynq_board import is_right, small_model

SIZES = "lanes = {}\nmap_depth = {}\nweight_depth = {}\n"
SMALLEST, LARGEST = (MAP_DEPTHS[0], WEIGHT_DEPTHS[0]), (MAP_DEPTHS[-1], WEIGHT_DEPTHS[-1])


def random_size(seed):
    """Shallow RAMs are drawn as often as deep ones."""
    rng = random.Random(seed)
    depths = [
        round(legal[0] * (legal[-1] / legal[0]) ** rng.random()) for legal in (MAP_DEPTHS, WEIGHT_DEPTHS)
    ]
    return LANES[seed % len(LANES)], *depths


@pytest.fixture
def file(tmp_path):
    def write(text):
        path = tmp_path / "My Engine.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def test_a_random_size_from_a_file_matches_the_golden_model_and_reports_itself(file):
    path = file(SIZES.format(*random_size(0)))
    with open_backend("pynq-sim", small_model(), config=path) as backend:
        assert (backend.config.lanes, backend.config.map_depth, backend.config.weight_depth) == random_size(0)
        assert is_right(backend)
    # Cases 0 and 16 fill the map RAM and the weight RAM to their edges.
    assert regress(named_config(path), [*range(5), 16], jobs=1).failures == []


@pytest.mark.slow
@pytest.mark.parametrize("size", [(8, *SMALLEST), (8, *LARGEST), *map(random_size, range(1, 10))], ids=str)
def test_every_size_matches_the_golden_model(size):
    design = Design(sized_config(*size))
    assert lint(design)
    assert regress(design.config, range(24), jobs=1).failures == []


@pytest.mark.parametrize("depths", [SMALLEST, LARGEST])
def test_the_extreme_depths_lint(depths):
    assert lint(Design(sized_config(8, *depths)))


def test_a_size_is_generated_once_and_mended_if_the_cache_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("BITVGG_CACHE", str(tmp_path))
    config = sized_config(16, 100, 50)
    header = Design(config).header
    text, written = header.read_text(), header.stat().st_mtime_ns
    assert tmp_path in header.parents and "`define MAP_DEPTH 100\n`define WEIGHT_DEPTH 50\n" in text
    assert Design(config).header.stat().st_mtime_ns == written
    header.write_text("")
    assert Design(config).header.read_text() == text


@pytest.mark.parametrize(
    "text",
    [
        SIZES.format(16, 1024, 256),
        "\ufeff# mine\r\nversion = 1\r\nweight_depth=0x100\r\nmap_depth = 1_024  # words\r\n  lanes = 16",
    ],
)
def test_a_file_gives_a_size_whose_name_gives_it_again(file, text):
    config = named_config(file(text))
    assert (config.name, config.lanes, config.map_depth, config.weight_depth) == (
        "16x1024x256",
        16,
        1024,
        256,
    )
    assert named_config(config.name) == config


def test_a_file_of_a_named_size_is_that_size(file):
    assert named_config(file(SIZES.format(32, 512, 512))) is CONFIGS["full"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SIZES.format(12, 512, 512), "lanes is 12; it must be 8, 16 or 32, since"),
        (
            SIZES.format(8, 4097, 512),
            "map_depth is 4097; it must be from 32, .* to 4,096, which an instruction",
        ),
        (SIZES.format(8, 512, 15), "weight_depth is 15; it must be from 16"),
        (SIZES.format(8.0, 512, 512), "lanes is 8.0; it must be a whole number"),
        (SIZES.format(8, "true", 512), "map_depth is True; it must be a whole number"),
        (SIZES.format('"8"', 512, 512), "lanes is '8'; it must be a whole number"),
        (SIZES.format(8, "1,024", 512), "it is not TOML: .*line 2"),
        ("lanes = 8\n", "map_depth is missing"),
        ("[engine]\n" + SIZES.format(8, 512, 512), "unknown key 'engine'; the keys are lanes, map_depth"),
        ("version = 2\n", "its version is 2"),
        (SIZES.format(8, 512, 512).encode("utf-16"), "it is not UTF-8"),
        pytest.param("#" * 70_000, "it is over 64 KiB", id="large"),
    ],
)
def test_an_illegal_size_names_its_rule(file, capsys, text, message):
    assert main(["info", "mnist", "--config", str(file(text))]) == 2
    assert re.search(rf"My Engine\.toml: {message}", capsys.readouterr().err)


def test_what_is_neither_a_name_nor_a_file_is_refused(tmp_path):
    for text, message in (("huge", "choose from full, compact, tiny, or give"), (tmp_path, "Is a directory")):
        with pytest.raises(BitvggError, match=message):
            named_config(text)


def test_a_command_takes_a_file(file, capsys):
    assert main(["info", "mnist", "--json", "--config", str(file(SIZES.format(32, 1024, 700)))]) == 0
    assert json.loads(capsys.readouterr().out)["config"] == "32x1024x700"
