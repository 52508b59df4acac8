"""How a map is stored as words, and in DDR."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from bitvgg_golden.maps import Array, Shape

from .config import BEAT_BYTES


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


@dataclass(frozen=True)
class Layout:
    """Codes of 2, 4 or 8 `bits`, packed into words with channel 0 lowest. A group is `lanes` channels.

    In DDR the order is group, y, x, word, with a word to a beat. The last group has only the words it needs.
    """

    lanes: int
    height: int
    width: int
    channels: int
    bits: int

    @cached_property
    def word_channels(self) -> int:
        return 2 * self.lanes // self.bits

    @cached_property
    def words(self) -> int:
        """Of one pixel."""
        return ceil_div(self.channels, self.word_channels)

    @property
    def groups(self) -> int:
        return ceil_div(self.channels, self.lanes)

    def group_channels(self, group: int) -> int:
        return max(min(self.channels - group * self.lanes, self.lanes), 0)

    def group_words(self, group: int) -> range:
        return range(group * self.bits // 2, min((group + 1) * self.bits // 2, self.words))

    @property
    def size(self) -> int:
        """Bytes in DDR."""
        return self.height * self.width * self.words * BEAT_BYTES

    def unpacker(self, data: Array, dtype: DTypeLike, shape: Shape) -> Callable[[], Array]:
        """Each call gives `data`, a row of bytes an image, as a new array, with the channels last."""
        count, pixels, planes = len(data), self.height * self.width, []
        for words in [range(self.words)] if pixels == 1 else map(self.group_words, range(self.groups)):
            plane = data[:, words.start * pixels * BEAT_BYTES : words.stop * pixels * BEAT_BYTES]
            planes.append(plane.reshape(count, pixels, len(words), BEAT_BYTES)[..., : self.lanes // 4])
        shifts, top_code = np.arange(0, 8, self.bits, dtype=np.uint8), np.uint8(2**self.bits - 1)
        padded = (count, self.height, self.width, self.words * self.word_channels)

        def unpack() -> Array:
            packed = np.concatenate(planes, axis=2)
            codes = packed if self.bits == 8 else packed[..., None] >> shifts & top_code
            return (
                np.ascontiguousarray(codes.reshape(padded)[..., : self.channels]).view(dtype).reshape(shape)
            )

        return unpack
