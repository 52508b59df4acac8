"""The tensors that `--outputs` names."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

from bitvgg_golden import BitvggError
from bitvgg_golden.errors import require

NAMES_OFFERED = 5


def checked_names(given: Sequence[str], known: Collection[str]) -> list[str]:
    """Each once. `known` are in the graph's order."""
    require(given and not isinstance(given, str), "the outputs must be a list of tensors' names")
    for name in given:
        if name not in known:
            holding = [one for one in known if name and name.casefold() in one.casefold()]
            near = [*holding[::-1], *get_close_matches(name, list(known), NAMES_OFFERED)]
            offered = list(dict.fromkeys(near or reversed(list(known))))[:NAMES_OFFERED]
            raise BitvggError(
                f"the graph computes no tensor {name!r}; the {'nearest' if near else 'last'} are"
                f" {', '.join(map(repr, offered))}"
            )
    return list(dict.fromkeys(given))
