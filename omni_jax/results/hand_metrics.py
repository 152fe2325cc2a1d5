"""Measure a result of hands on its true meshes, as it is planned: before the squeeze, and without physics."""

from dataclasses import dataclass, field
from typing import Any

import mujoco
import numpy as np

from omni_jax.results.clearance import measure_clearances
from omni_jax.results.hand_result import HandResult

_LIMITS = {"penetration_mm": 2.0, "table_penetration_mm": 2.0, "self_penetration_mm": 2.0, "limit_excess_rad": 1e-3}


def figure(label: str) -> Any:
    return field(metadata={"label": label})


@dataclass(frozen=True)
class HandMetrics:
    penetration_mm: float = figure("deepest penetration of an object, mm")
    table_penetration_mm: float = figure("deepest penetration of the table, mm")
    self_penetration_mm: float = figure("deepest penetration of itself or the other hand, mm")
    limit_excess_rad: float = figure("furthest beyond a joint limit, rad")
    fingertip_error_mm: float = figure("mean distance of a fingertip from the scaled human's, mm")
    fastest_joint: float = figure("fastest joint, rad/s")

    @property
    def failures(self) -> list[str]:
        """The figures that show a hard constraint to be unmet."""
        return [name for name, most in _LIMITS.items() if getattr(self, name) > most]


def _self_penetration(result: HandResult) -> float:
    model, deepest = result.robot.linkage.model, 0.0
    data = mujoco.MjData(model)
    for joints in result.joints:
        data.qpos[7:] = joints
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        deepest = max(deepest, -data.contact.dist.min(initial=0))
    return float(deepest)


def evaluate_hands(result: HandResult) -> HandMetrics:
    """An arm's base may stand in the table."""
    clearances, (lower, upper), joints = measure_clearances(result), result.robot.ranges, result.joints
    return HandMetrics(
        penetration_mm=1e3 * abs(float(clearances.meshes.min(initial=0))),
        table_penetration_mm=1e3 * abs(float(clearances.ground[:, clearances.links > 0].min(initial=0))),
        self_penetration_mm=1e3 * _self_penetration(result),
        limit_excess_rad=float(np.maximum(joints - upper, lower - joints).max(initial=0)),
        fingertip_error_mm=1e3 * float(result.fingertip_errors.mean()),
        fastest_joint=float(np.abs(np.diff(joints, axis=0)).max()) * result.fps,
    )
