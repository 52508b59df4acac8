"""When two spellings are one class."""

from __future__ import annotations

import unicodedata
from functools import lru_cache

# Persian, the scripts of India and emoji need these inside a word.
_JOINERS = "\u200c\u200d"


@lru_cache(maxsize=4096)
def class_name(text: str) -> str:
    """As it looks: pasted text brings no-break spaces, and characters that have no width."""
    visible = "".join(
        letter
        for letter in text
        if letter in _JOINERS or letter.isspace() or unicodedata.category(letter) not in ("Cc", "Cf")
    )
    words = (word.strip(_JOINERS) for word in unicodedata.normalize("NFC", visible).split())
    return " ".join(filter(None, words))


@lru_cache(maxsize=4096)
def name_key(text: str) -> str:
    """The same for every spelling of one class."""
    return class_name(text).translate(dict.fromkeys(map(ord, _JOINERS))).casefold()
