"""Pictures side by side."""

from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image

from omni_jax.errors import InputError

Size = tuple[int, int]
_GAP, _LEAST = 4, 48
"""Pixels between tiles, and along the side of one."""


class Tiles(NamedTuple):
    whole: Size
    columns: int
    tile: Size

    @staticmethod
    def of(count: int, whole: Size) -> Tiles:
        """As large as can be, with few places left empty."""

        def with_columns(columns: int) -> Tiles:
            rows = -(-count // columns)
            return Tiles(whole, columns, ((whole[0] + _GAP) // columns - _GAP, (whole[1] + _GAP) // rows - _GAP))

        def merit(tiles: Tiles) -> float:
            return min(1.1 * tiles.tile[0], tiles.tile[1]) * (count / (count + -count % tiles.columns)) ** 2

        best = max(map(with_columns, range(1, count + 1)), key=merit)
        if min(best.tile) < _LEAST:
            raise InputError(f"{count} pictures do not fit in {whole[0]} × {whole[1]}; show fewer, or raise --size")
        return best

    def joined(self, pictures: Sequence[Image.Image]) -> Image.Image:
        whole = Image.new("RGB", self.whole, "white")
        for number, picture in enumerate(pictures):
            row, column = divmod(number, self.columns)
            whole.paste(picture, (column * (self.tile[0] + _GAP), row * (self.tile[1] + _GAP)))
        return whole
