"""The suite that coverage and mutation measure, and a few of its cases on the full engine."""

import re
import shlex
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from bitvgg.compiler import constants, refusals
from bitvgg_flow.design import Design
from bitvgg_golden import load_model, load_vectors, model_hash
from bitvgg_sim.backends import verilator_bus
from bitvgg_sim.signoff import regression, seed_choice
from bitvgg_sim.signoff.cases import LIMIT_PERIOD, Case
from bitvgg_sim.signoff.checks import CheckFailed
from bitvgg_sim.signoff.plan import points_of
from bitvgg_sim.signoff.rig import Rig
from bitvgg_sim.signoff.suite import QUICK_SEEDS, SCENARIOS
from bitvgg_sim.stimulus.architectures import AT_LIMITS
from bitvgg_target.config import CONFIGS


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(name, rig):
    SCENARIOS[name](rig)


def test_input_pixels_of_several_channels_share_a_word_on_the_full_engine():
    with Rig(verilator_bus.start(Design(CONFIGS["full"]))) as rig:
        SCENARIOS["neighbouring_input_pixels_share_a_word"](rig)


@pytest.mark.parametrize(
    ("config", "seed"),
    [*(("tiny", seed) for seed in QUICK_SEEDS), *(("full", seed) for seed in (1, 2, 3, 5, 8))],
)
def test_random_graph(config, seed):
    failure = regression.failure_of(verilator_bus.build(Design(CONFIGS[config])), CONFIGS[config], seed)
    assert failure is None, failure


def test_the_quick_cases_reach_every_point_of_the_plan(tiny):
    points = [points_of(Case.from_seed(seed, tiny.config)) for seed in QUICK_SEEDS]
    assert [name for name in points[0] if not any(hits[name] for hits in points)] == []


@pytest.mark.parametrize("config", ["compact", "full"])
def test_the_generators_make_only_what_the_engine_takes(config):
    at_limits = range(0, len(AT_LIMITS) * LIMIT_PERIOD, LIMIT_PERIOD)
    for seed in (*range(1, 40), *at_limits):
        case = Case.from_seed(seed, CONFIGS[config])
        assert refusals(case.model, case.planned_for) == [], seed


@pytest.mark.parametrize("ram", ["map_depth", "weight_depth"])
def test_a_program_that_overflows_its_ram_fails(ram, tiny):
    roomy = Case.from_seed({"map_depth": 0, "weight_depth": LIMIT_PERIOD}[ram], tiny.config)
    cramped = replace(roomy, planned_for=replace(tiny.config, **{ram: 32}))
    vars(cramped)["plan"] = roomy.plan
    with pytest.raises(CheckFailed, match="overflows its RAM"):
        _ = cramped.executable


def test_the_choice_of_seeds_is_the_cheapest_that_covers():
    hits, costs = {1: {"a"}, 2: {"a", "b"}, 3: {"b"}, 4: {"a", "b"}}, {1: 1, 2: 3, 3: 9, 4: 20}
    assert seed_choice.cover(hits, costs, Counter(a=1, b=1, unreachable=1)) == [2]
    assert seed_choice.cover(hits, costs, Counter(a=1, b=2)) == [2, 3]


def test_a_seed_decides_the_whole_case(tiny):
    first, again, other = (Case.from_seed(seed, tiny.config) for seed in (5, 5, 6))
    assert str(first) == str(again) and np.array_equal(first.vectors.images, again.vectors.images)
    assert model_hash(first.model) == model_hash(again.model) != model_hash(other.model)


def test_a_failure_prints_the_command_that_replays_it(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "SHIFTS", constants.SHIFTS[::-1])
    failure = regression.failure_of(verilator_bus.build(tiny), tiny.config, 3)
    command = re.search(r"Replay it with: (.*)", failure)[1]
    checkout = Path(__file__).parents[2]
    recipe = subprocess.check_output(
        [*shlex.split(command), "--dry-run", "--no-print-directory"], cwd=checkout, text=True
    )
    assert shlex.split(recipe)[-6:] == ["-m", "bitvgg_sim.signoff", "replay", "3", "--config", "tiny"]
    assert regression.replay(tiny.config, 3, tmp_path).failures == [failure]
    load_vectors(tmp_path / "3.bvec").check_made_for(load_model(tmp_path / "3.bvgg"))
