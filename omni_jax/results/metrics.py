"""Measure a result on its true meshes. docs/metrics.md defines each figure."""

from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np

from omni_jax.results.clearance import Clearances, measure_clearances, self_penetration
from omni_jax.results.contact_metrics import contact_figures, mean_or_none
from omni_jax.results.contacts import TOUCH
from omni_jax.results.dynamics import check_dynamics
from omni_jax.results.hand_metrics import HandMetrics, evaluate_hands, figure
from omni_jax.results.hand_result import HandResult
from omni_jax.results.physics import Physics
from omni_jax.results.result import Result
from omni_jax.robot.tree import Sites

_PAPER_DEPTH, _PAPER_SPEED, _PAPER_OBJECT_REACH, _PAPER_TERRAIN_REACH = 0.01, 0.3, 0.28, 0.1
LIMITS = {"penetration_mm": 2.0, "stance_drift_mm": 3.0, "stance_hover_mm": 5.0, "limit_excess_rad": 1e-3}


@dataclass(frozen=True)
class Metrics:
    """A figure is None where the clip has no frames of its kind."""

    penetration_mm: float = figure("deepest penetration, mm")
    penetration_share: float = figure("share of frames over 1 mm deep")
    self_penetration_mm: float = figure("deepest self-penetration, mm")
    stance_drift_mm: float = figure("longest drift of a planted foot, mm")
    stance_hover_mm: float | None = figure("highest hover of a planted foot, mm")
    hand_contact_kept: float | None = figure("share of hand contacts within 1 cm")
    hand_gap_mm: float | None = figure("mean gap of a hand in contact, mm")
    palm_distance_mm: float | None = figure("mean distance from a palm to the human's point on the object, mm")
    left_palm_distance_mm: float | None = figure("  of the left palm")
    right_palm_distance_mm: float | None = figure("  of the right palm")
    palm_angle_deg: float | None = figure("mean angle of a palm to the surface, °")
    hand_slip_mm_s: float | None = figure("mean slip of a palm while the human's is still, mm/s")
    sole_tilt_deg: float | None = figure("mean tilt of a sole while the human's is flat, °")
    object_sink_mm: float | None = figure("deepest that the object is in the ground, mm")
    limit_excess_rad: float = figure("furthest beyond a joint limit, rad")
    joint_speed_share: float = figure("fastest joint, as a share of its limit")
    joint_accel_rms: float | None = figure("joint acceleration RMS, rad/s²")
    base_accel_rms: float | None = figure("base acceleration RMS, m/s²")
    keypoint_error_mm: float | None = figure("mean distance from the scaled human, mm")
    unexplained_force_n: float = figure("dynamics: mean force that no contact explains, N")
    unexplained_torque_nm: float = figure("dynamics: mean torque that no contact explains, N m")
    unexplained_share: float = figure("dynamics: both, as a share of the robot's weight")
    object_unexplained_share: float | None = figure("dynamics: the same for the object")
    torque_share: float | None = figure("dynamics: worst joint's torque over its limit, 95th percentile")
    implausible_share: float = figure("dynamics: share of implausible frames")
    plausible: bool = figure("dynamics: plausible")
    paper_penetration_duration: float = figure("Table II: penetration duration")
    paper_penetration_depth_cm: float = figure("Table II: penetration max depth, cm")
    paper_skating_duration: float | None = figure("Table II: foot skating duration")
    paper_skating_speed_cm_s: float = figure("Table II: foot skating max speed, cm/s")
    paper_contact_preservation: float | None = figure("Table II: contact preservation")
    self_collision: bool = field(default=True, metadata={"label": "solved with self-collision"})
    """Only then can its figure fail."""

    @property
    def failures(self) -> list[str]:
        """The figures that show a hard constraint to be unmet."""
        limits = LIMITS | {"joint_speed_share": 1.001, "self_penetration_mm": 3 if self.self_collision else np.inf}
        return [name for name, most in limits.items() if (getattr(self, name) or 0) > most]


def acceleration_rms(values: np.ndarray, fps: float) -> float | None:
    mean = mean_or_none(np.diff(values, 2, axis=0) ** 2)
    return None if mean is None else mean**0.5 * fps**2


def _drifts(corners: np.ndarray, planted: np.ndarray) -> np.ndarray:
    """Follow, from frame to frame, whichever point of the sole moves least: rolling and pivoting are then free."""
    first, second = np.triu_indices(corners.shape[1])
    steps = np.diff(corners[:, first, :2] + corners[:, second, :2], axis=0) / 2
    slowest = steps[np.arange(len(steps)), np.linalg.norm(steps, axis=2).argmin(axis=1)]
    path = np.vstack([np.zeros(2), slowest.cumsum(axis=0)])
    landed = np.maximum.accumulate(np.arange(len(planted)) * (planted & ~np.roll(planted, 1)))
    return np.where(planted, np.linalg.norm(path - path[landed], axis=1), np.nan)


def stance_drifts(result: Result) -> np.ndarray:
    """(frames, feet): metres since the foot was planted, and NaN while it is not."""
    soles = (result.robot.linkage.locate(Sites.join([*foot]), result.qpos) for foot in result.robot.feet)
    return np.column_stack([*map(_drifts, soles, result.planted.T)])


def _of_links(clearances: Clearances, distances: np.ndarray, links: list[int] | tuple[int, ...]) -> np.ndarray:
    return np.stack([distances[:, clearances.links == link].min(axis=1) for link in links], axis=1).clip(min=0)


def _paper_contact(result: Result, keypoints: np.ndarray, hand_gaps: np.ndarray) -> float | None:
    if result.object_poses is None:
        return mean_or_none(hand_gaps < _PAPER_TERRAIN_REACH)
    if np.isnan(result.human_keypoints).any():
        return None
    wrists = [result.keypoint_names.index(name) for name in ("left_wrist", "right_wrist")]
    human, robot = (
        np.linalg.norm(points[:, wrists] - result.object_poses[:, None, :3], axis=2) <= _PAPER_OBJECT_REACH
        for points in (result.human_keypoints, keypoints)
    )
    return mean_or_none(~(human & ~robot).any(axis=1))


@overload
def evaluate(result: Result, physics: Physics | None = None) -> Metrics: ...
@overload
def evaluate(result: HandResult, physics: Physics | None = None) -> HandMetrics: ...
def evaluate(result: Result | HandResult, physics: Physics | None = None) -> Metrics | HandMetrics:
    """`physics` has the objects' masses and the friction, for a humanoid's dynamics check."""
    if isinstance(result, HandResult):
        return evaluate_hands(result)
    dynamics = check_dynamics(result, physics)
    figures: dict[str, Any] = contact_figures(result) | dynamics.figures()
    robot, fps, joints = result.robot, result.fps, result.joints
    clearances = measure_clearances(result)
    to_anything = np.minimum(clearances.ground, clearances.meshes)
    depth = -to_anything.min(axis=1).clip(max=0) + 0.0
    hover = _of_links(clearances, to_anything, [foot.link for foot in robot.feet])[result.planted]
    hand_gaps = _of_links(clearances, clearances.meshes, robot.hand_links)[result.hand_contact]

    keypoints = result.keypoints
    toes = keypoints[:, [result.keypoint_names.index(name) for name in ("left_toe", "right_toe")], :2]
    stance = result.planted[1:] & result.planted[:-1]
    toe_speed = (np.linalg.norm(np.diff(toes, axis=0), axis=2) * fps * stance).max(axis=1)[stance.any(axis=1)]
    errors = np.linalg.norm(keypoints - result.human_keypoints, axis=2)
    return Metrics(
        penetration_mm=1e3 * float(depth.max()),
        penetration_share=float((depth > 1e-3).mean()),
        self_penetration_mm=1e3 * float(self_penetration(result).max()),
        self_collision=result.keeps_apart,
        **figures,
        plausible=dynamics.plausible,
        stance_drift_mm=1e3 * float(np.nan_to_num(stance_drifts(result)).max()),
        stance_hover_mm=1e3 * float(hover.max()) if hover.size else None,
        hand_contact_kept=mean_or_none(hand_gaps < TOUCH),
        hand_gap_mm=mean_or_none(1e3 * hand_gaps),
        limit_excess_rad=float(np.maximum(joints - robot.upper, robot.lower - joints).max(initial=0)),
        joint_speed_share=float((np.abs(np.diff(joints, axis=0)) * fps / robot.speed_limits).max()),
        joint_accel_rms=acceleration_rms(joints, fps),
        base_accel_rms=acceleration_rms(result.qpos[:, :3], fps),
        keypoint_error_mm=mean_or_none(1e3 * errors[np.isfinite(errors)]),
        paper_penetration_duration=float((depth > _PAPER_DEPTH).mean()),
        paper_penetration_depth_cm=100 * (mean_or_none(depth[depth > _PAPER_DEPTH]) or 0.0),
        paper_skating_duration=mean_or_none(toe_speed > _PAPER_SPEED),
        paper_skating_speed_cm_s=100 * (mean_or_none(toe_speed[toe_speed > _PAPER_SPEED]) or 0.0),
        paper_contact_preservation=_paper_contact(result, keypoints, hand_gaps),
    )
