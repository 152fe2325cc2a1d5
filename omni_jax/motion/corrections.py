"""A user's own word on when a foot is planted, or a hand holds on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from omni_jax.errors import InputError
from omni_jax.motion.skeletons import PARTS
from omni_jax.tables import check_names, flag, number, read_table

_COLUMNS = ("part", "start", "end", "contact")


class Correction(NamedTuple):
    part: str
    start: float
    """Seconds in the result. Both ends count."""
    end: float
    contact: bool

    def mirrored(self) -> Correction:
        side, _, rest = self.part.partition("_")
        return self._replace(part=f"{'right' if side == 'left' else 'left'}_{rest}") if rest else self


def _row(cells: dict[str, str]) -> Correction:
    if missing := [name for name in _COLUMNS if name not in cells]:
        raise InputError(f"it has no {', '.join(missing)}")
    part, start, end = (
        cells["part"].lower().replace(" ", "_"),
        number("start", cells["start"]),
        number("end", cells["end"]),
    )
    check_names([part], PARTS, "part")
    if not 0 <= start <= end:
        raise InputError(f"its window must be seconds from 0 up, the start first, not {start:g} to {end:g}")
    return Correction(part, start, end, flag("contact", cells["contact"]))


def load_corrections(path: Path) -> tuple[Correction, ...]:
    return tuple(read_table(path, "corrections", _COLUMNS, _row))


def overrides(corrections: tuple[Correction, ...], frames: int, fps: float) -> np.ndarray:
    """(frames, PARTS): 1 where a part is in contact, -1 where it is not, and else 0. A later correction wins."""
    table = np.zeros((frames, len(PARTS)), int)
    for part, start, end, contact in corrections:
        if round(start * fps) >= frames:
            raise InputError(f"a correction starts at {start:g} s, but the result ends at {(frames - 1) / fps:.2f} s")
        table[round(start * fps) : round(min(end * fps, frames)) + 1, PARTS.index(part)] = 1 if contact else -1
    return table
