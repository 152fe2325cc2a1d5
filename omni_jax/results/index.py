"""A dataset's index: one row for each result, with its parameters, status and metrics."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, Literal

from omni_jax.errors import InputError
from omni_jax.motion.skeletons import HANDS
from omni_jax.problem.variants import PARAMETERS, Variant
from omni_jax.results.contacts import TOUCH
from omni_jax.results.dynamics import FIGURES, check_dynamics
from omni_jax.results.metrics import acceleration_rms
from omni_jax.results.opening import AnyResult
from omni_jax.results.physics import Physics
from omni_jax.results.result import Result
from omni_jax.terms.non_penetration import SELF_COLLISION

Status = Literal["feasible", "infeasible", "failed", "stale"]
HAND_METRICS = ("success", "add_s_mm", "lift_mm", "held_share")
"""Of a replay in physics. An index has these columns only if it has results of hands."""
METRICS = (
    "frames",
    "iterations",
    "cost",
    "penetration_mm",
    "stance_drift_mm",
    "hand_contact_kept",
    "hand_gap_mm",
    "joint_accel_rms",
    "base_accel_rms",
    "self_penetration_mm",
    "contacts_reached",
    *FIGURES,
    *HAND_METRICS,
)
_COLUMNS = ("clip", "name", "status", "file", *(each.name for each in fields(Variant)), *METRICS, "message")
_CHECKS_A_SECOND = 5
"""Of the dynamics. Every frame would cost the host more than a GPU's solve."""
_FORMULA = tuple("=+-@\t\r'")
"""A spreadsheet runs a cell that starts with one of these. An apostrophe before it keeps it text."""


@dataclass(frozen=True)
class Entry:
    """One row of the index."""

    clip: str
    name: str
    """`nominal`, `mirrored`, or a variant's number."""
    status: Status
    """A `failed` clip has no result. A `stale` result is left from other inputs or settings than its clip now has."""
    variant: Variant
    metrics: Mapping[str, float]
    """By the solver's own distance model. A figure is absent where the clip has no frames of its kind."""
    message: str = ""
    """The constraints that are unmet, or why the clip failed."""

    @property
    def file(self) -> str | None:
        """Relative to the dataset's folder."""
        return None if self.status == "failed" else result_file(self.clip, self.name)

    def cells(self) -> dict[str, Any]:
        described = {key: getattr(self, key) for key in ("clip", "name", "status", "file", "message")}
        return described if self.status == "failed" else described | vars(self.variant) | dict(self.metrics)

    @staticmethod
    def of_cells(cells: Mapping[str, Any]) -> Entry:
        """From `cells`, or from their text."""
        numbers = {key: float(cells[key]) for key in (*PARAMETERS, *METRICS) if cells.get(key, "") != ""}
        parameters = {key: numbers.pop(key) for key in PARAMETERS if key in numbers}
        variant = Variant(**parameters, mirrored=str(cells.get("mirrored")).lower() == "true")
        return Entry(cells["clip"], cells["name"], cells["status"], variant, numbers, cells["message"])


def checked_name(clip: str) -> str:
    """A clip's name is its folder in the dataset, so it must lead nowhere else."""
    path = PurePosixPath(clip.replace("\\", "/"))
    if PureWindowsPath(clip).anchor or ".." in path.parts or not path.parts:
        raise InputError(f"the clip's name {clip!r} must be a plain relative path")
    return str(path)


def result_file(clip: str, name: str) -> str:
    return f"clips/{clip}/{name}.npz"


def entry_for(clip: str, name: str, variant: Variant, result: Result, cost: float, physics: Physics | None) -> Entry:
    assert result.contacts is not None
    gaps, unreached = result.contacts.gaps[:, HANDS][result.hand_contact], result.contacts.unreached[result.touching]
    figures = {
        "cost": cost,
        "hand_contact_kept": (gaps < TOUCH).mean() if gaps.size else None,
        "hand_gap_mm": 1e3 * gaps.mean() if gaps.size else None,
        "base_accel_rms": acceleration_rms(result.qpos[:, :3], result.fps),
        "contacts_reached": 1 - unreached.mean() if unreached.size else None,
    }
    if physics is not None:
        figures |= check_dynamics(result, physics, every=max(1, round(result.fps / _CHECKS_A_SECOND))).figures()
    return entry_with(clip, name, variant, result, figures)


def entry_with(clip: str, name: str, variant: Variant, result: AnyResult, figures: Mapping[str, Any]) -> Entry:
    """With those figures too that every result has."""

    def worst_mm(kind: str) -> float | None:
        return max((1e3 * check.misses.max() for check in result.checks if kind in check.name), default=None)

    figures = {
        "frames": len(result.qpos),
        "iterations": result.iterations,
        "penetration_mm": worst_mm("penetration"),
        "stance_drift_mm": worst_mm("sliding"),
        "joint_accel_rms": acceleration_rms(result.joints, result.fps),
        "self_penetration_mm": worst_mm(SELF_COLLISION),
        **figures,
    }
    metrics = {key: round(float(value), 4) for key, value in figures.items() if value is not None}
    unmet = [check.name for check in result.checks if len(check.failing_frames)]
    return Entry(clip, name, "infeasible" if unmet else "feasible", variant, metrics, "; ".join(unmet))


def as_text(cell: Any) -> Any:
    if isinstance(cell, str):
        return "'" * cell.startswith(_FORMULA) + cell
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def index_text(entries: Sequence[Entry]) -> str:
    text, of_hands = io.StringIO(), any(HAND_METRICS[0] in entry.metrics for entry in entries)
    writer = csv.DictWriter(text, [name for name in _COLUMNS if of_hands or name not in HAND_METRICS])
    writer.writeheader()
    writer.writerows({key: as_text(cell) for key, cell in entry.cells().items()} for entry in entries)
    return text.getvalue()


def parse_index(lines: Iterable[str]) -> list[Entry]:
    rows = csv.DictReader(lines)
    return [Entry.of_cells({key: cell.removeprefix("'") for key, cell in row.items()}) for row in rows]


def is_index(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline().startswith(",".join(_COLUMNS[:4]).encode())
