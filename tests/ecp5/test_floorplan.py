from bitvgg_flow.ecp5.floorplan import MULTIPLIER, RAM, pinned_sites


def hard_blocks(map_blocks):
    """Named as Yosys names those of `compact`."""
    maps = [f"engine.map_ram.bank[{bank}].words.0.{part}" for bank in range(9) for part in range(map_blocks)]
    weights = [
        f"engine.weight_ram.quarter[{quarter}].column[{column}].words.0.{half}"
        for quarter in range(4)
        for column in range(8)
        for half in range(2)
    ]
    multipliers = [f"conv.array.channel[{at // 9}].channelwise.smul_{at}" for at in range(36)]
    multipliers += [f"conv.quarter[{at // 16}].channel[{at // 4 % 4}].lane.mul_{at}" for at in range(64)]
    return {name: {"type": RAM if "_ram" in name else MULTIPLIER} for name in maps + weights + multipliers}


def test_every_block_gets_a_site_of_its_own_kind_to_itself():
    cells = hard_blocks(4)
    sites = pinned_sites({**cells, "engine.map_ram.address": {"type": "LUT4"}})
    assert sites.keys() == cells.keys() and len(set(sites.values())) == len(cells)
    assert all(("EBR" in site) == (cells[name]["type"] == RAM) for name, site in sites.items())


def test_blocks_that_outnumber_their_row_are_left_to_the_placer():
    cells = hard_blocks(8)
    assert pinned_sites(cells).keys() == {name for name in cells if "map_ram" not in name}


def test_blocks_that_it_does_not_know_are_left_to_the_placer():
    cells = hard_blocks(2)
    strangers = {"engine.table.words.0.0": {"type": RAM}, "conv.locate.mul": {"type": MULTIPLIER}}
    assert pinned_sites({**cells, **strangers}) == pinned_sites(cells)
