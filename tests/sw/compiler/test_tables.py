"""The input's tables and the results': what is stored, where it is held, and when it is loaded again."""

import random
from dataclasses import replace

import numpy as np
import pytest

from bitvgg.compiler.lay_out import lay_out
from bitvgg.compiler.legalise import legalise
from bitvgg.compiler.lookups import HeldTables, gather_lookups
from bitvgg_golden import Table
from bitvgg_target.config import CONFIGS
from bitvgg_target.isa import RESULT_TABLES
from support.networks import blank_conv, model_of

FULL = CONFIGS["full"]


def test_tables_are_where_they_are_said_to_be_and_the_oldest_makes_room():
    rng, held, writer, next_place = random.Random(0), HeldTables(), {}, 0
    groups = [range(10, 12), range(20, 23), range(30, 30 + RESULT_TABLES)]
    for turn in range(200):
        tables = rng.choice([range(n, n + 1) for n in (0, 1, 2, 3, 4, 11)] + groups * (turn > 0))
        first, is_missing = held.place(tables)
        if len(tables) == 1:
            assert is_missing == (tables[0] not in writer.values()) and (
                first == next_place or not is_missing
            )
        else:
            assert first == 0 and is_missing == any(writer.get(at) != n for at, n in enumerate(tables))
        if is_missing:
            writer |= dict(enumerate(tables, first))
            next_place = (first + len(tables)) % RESULT_TABLES
        assert [writer[first + at] for at in range(len(tables))] == list(tables)


def test_each_channel_finds_its_table_and_equal_ones_are_stored_once():
    own = np.random.default_rng(0).integers(0, 256, (43, 256), dtype=np.uint8)
    tasks = legalise(model_of((2, 2, 43), Table(own), Table(own[:1]), Table(own), Table(own[:1])), FULL)
    lookups = gather_lookups(tasks, FULL)
    assert len(lookups.tables) == 6 + 1
    for task, table in zip(tasks, [own, own[:1].repeat(43, axis=0)] * 2, strict=True):
        for channel in range(48):
            group, word, byte = channel // 32, channel % 32 // 8, channel % 8
            needed = lookups.needed[task, group]
            found = lookups.tables[needed[word % len(needed)], :, byte]
            assert np.array_equal(found, table[channel * (channel < 43)])


@pytest.mark.parametrize(("channels", "tables", "is_copied"), [(32, 4, False), (33, 1, False), (33, 2, True)])
def test_an_input_is_copied_only_if_several_groups_need_several_tables(channels, tables, is_copied):
    model = model_of((4, 4, channels), blank_conv(channels, 2), blank_conv(2, 2, (1, 1)))
    by_word = (np.arange(channels) // 8 % tables).astype(np.uint8)[:, None]
    model = replace(model, input_table=model.input_table + by_word)
    tasks, _ = lay_out(model, legalise(model, FULL), FULL)
    assert [task.layer for task in tasks] == [0] * is_copied + [0, 1]


@pytest.mark.parametrize(
    ("weight_bits", "padding", "pad_code", "fill"),
    [(1, 1, 0, 0), (1, 1, 255, 255), (1, (0, 1, 0, 0), 9, 9), (1, 0, 9, 0), (2, 1, 9, 0)],
)
def test_spare_channels_hold_the_pad_code_where_signs_need_it(weight_bits, padding, pad_code, fill):
    model = model_of((4, 4, 3), blank_conv(3, 2, weight_bits=weight_bits, padding=padding, pad_code=pad_code))
    assert lay_out(model, legalise(model, FULL), FULL)[1].fills[0] == fill
