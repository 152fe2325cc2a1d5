"""Whether the robot did with the object what the human did. docs/hands.md states the rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.spatial import KDTree

from omni_jax.choices import Engine
from omni_jax.geometry.poses import as_matrices, into_frame, placed
from omni_jax.hands.episodes import LIFTED, bottoms
from omni_jax.hands.physics.playing import Trial, play
from omni_jax.hands.solid import Solid

Outcome = Literal["success", "started in collision", "out of reach", "knocked over", "never held", "dropped", "slipped"]
MOST_ERROR = 0.1
"""The share of the object's diameter that the mean ADD-S stays under."""
UNDISTURBED, _MOVED = 0.005, 0.01
"""Metres: the most that any point of an object may be pushed if the human moves none by more than the second."""
_IN_COLLISION, _ON_TABLE, _NEAR = 0.003, 0.001, 0.005
"""Metres of depth at the start, of height, and within which the planned hand has got to the object."""


@dataclass(frozen=True)
class Replay:
    """What happened in physics. In metres, and in the result's world."""

    outcome: Outcome
    add_s: float
    """The mean over time of the object's ADD-S from the recording."""
    baseline_add_s: float
    """The same with no robot."""
    diameter: float
    lift: float
    """The highest that the object's lowest point is over the table."""
    recorded_lift: float
    held_share: float | None
    """Of the frames in which the recording holds it up, if there are any."""
    drift: float
    """The mean over time of the furthest that any point of it is from its own recorded place."""
    disturbance: float
    """The furthest that any point of it ever is from where it is with no robot."""
    mass: float
    friction: float
    qpos: np.ndarray
    """Laid out as the result's."""

    @property
    def success(self) -> bool:
        return self.outcome == "success"


def add_s(solid: Solid, poses: np.ndarray, recorded: np.ndarray) -> np.ndarray:
    """(frames,): the mean distance from each of the object's points to the nearest one of the recorded object."""
    points = solid.model_points
    return KDTree(points).query(into_frame(recorded, placed(as_matrices(poses), points)))[0].mean(axis=1)


def _furthest(solid: Solid, poses: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.linalg.norm(placed(as_matrices(poses) - as_matrices(others), solid.model_points), axis=2).max(axis=1)


def _without_robot(trial: Trial) -> np.ndarray:
    """The object's poses."""
    return play([Trial(replace(trial.world, rig=None), trial.joints[:, :0], trial.targets[:, :0], trial.tracks)])[
        0
    ].qpos


def _cause(
    trial: Trial, holding: np.ndarray, needed: np.ndarray, touched: np.ndarray, held: np.ndarray, pushed: np.ndarray
) -> Outcome:
    def at(world_margin: float, frame: int) -> np.ndarray:
        found = replace(trial.world, margin=world_margin).touches(
            trial.joints[frame], [each[frame] for each in trial.tracks]
        )
        return found.distances[found.others == 1]

    if at(1e-6, 0).min(initial=0) < -_IN_COLLISION:
        return "started in collision"
    if holding.any() and not len(at(_NEAR, np.flatnonzero(holding)[holding.sum() // 2])):
        return "out of reach"
    if pushed[: holding.argmax() if holding.any() else None].any():
        return "knocked over"
    if not (held[needed] if needed.any() else touched).any():
        return "never held"
    if not touched[needed].all():
        return "dropped"
    return "knocked over" if held[needed].all() and not pushed[holding].any() else "slipped"


def _judged(trial: Trial, qpos: np.ndarray, touched: np.ndarray, holding: np.ndarray, alone: np.ndarray) -> Replay:
    world, solid, recorded = trial.world, trial.world.solids[0], trial.tracks[0]
    poses = qpos[:, world.joints :]
    lifts, recorded_lifts = bottoms(solid, poses), bottoms(solid, recorded)
    needed = holding & (recorded_lifts > LIFTED)
    needed[0] = False  # nothing has been simulated yet, so nothing presses
    held = touched & (lifts > _ON_TABLE)

    error, baseline = (float(add_s(solid, each, recorded).mean()) for each in (poses, alone))
    drifts, disturbance = _furthest(solid, poses, recorded), _furthest(solid, poses, alone)
    if _furthest(solid, recorded, recorded[:1]).max() > _MOVED or needed.any():
        success = error < min(MOST_ERROR * solid.diameter, baseline) and held[needed].all()
        pushed = drifts > MOST_ERROR * 2 * solid.diameter
    else:
        success, pushed, holding = disturbance.max() < UNDISTURBED, disturbance >= UNDISTURBED, holding & False
    return Replay(
        outcome="success" if success else _cause(trial, holding, needed, touched, held, pushed),
        add_s=error,
        baseline_add_s=baseline,
        diameter=solid.diameter,
        lift=float(lifts.max()),
        recorded_lift=float(recorded_lifts.max()),
        held_share=float(held[needed].mean()) if needed.any() else None,
        drift=float(drifts.mean()),
        disturbance=float(disturbance.max()),
        mass=world.matter.mass,
        friction=world.matter.friction,
        qpos=qpos,
    )


def replays_of(trials: Sequence[Trial], holding: Sequence[np.ndarray], engine: Engine) -> list[Replay]:
    """For each trial, `holding` flags the frames in which a human's hand is on the object."""
    if engine == "mjx":
        from omni_jax.hands.physics.batched import play_batched  # it needs an extra

    played = play_batched(trials) if engine == "mjx" else play(trials)
    return [_judged(trial, *each, own, _without_robot(trial)) for trial, each, own in zip(trials, played, holding)]
