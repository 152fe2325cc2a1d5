"""Where to look from, so that the robot and what it handles are in the picture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree
from trimesh.bounds import corners

from omni_jax.results.hand_result import HandResult
from omni_jax.results.opening import AnyResult
from omni_jax.scene.samples import scatter
from omni_jax.view.drawing import Drawing
from omni_jax.view.mesh_edges import placed
from omni_jax.view.painter import FIELD_OF_VIEW

ELEVATION = 16.0
_TURNS = (-60, 60, -95, 95, -125, 125)
"""Degrees from in front of the robot. The first from which the scene hides little is taken."""
_MARGIN = 1.16
"""A factor on the room that the picture needs."""
_CLEAR_ENOUGH = 0.2
"""The share of the robot that may be hidden, beyond that in the clearest view."""
_BESIDE, _BEFORE = 0.06, 0.15
"""Metres beside a line of sight, and before its end, within which the scene hides a body."""


class Aim(NamedTuple):
    turn: float | None = None
    """Degrees from in front of the robot, to its left."""
    elevation: float = ELEVATION
    stay: float = 1.15
    """The camera follows the robot, unless it can stay put at most so many times as far off."""
    steady: float = 0.7
    """Seconds over which its path is smoothed."""


class Shot(NamedTuple):
    targets: np.ndarray
    """(times, 3)."""
    distance: float
    azimuth: float
    """Degrees, of the direction from the target to the camera."""
    elevation: float

    @property
    def toward_light(self) -> np.ndarray:
        return view_axes(self.azimuth + 55, 62)[2]


def view_axes(azimuth: float, elevation: float) -> np.ndarray:
    """Rows: rightward, upward and toward the eye."""
    around, up = np.radians([azimuth, elevation])
    right = np.array([-np.sin(around), np.cos(around), 0])
    toward = np.array([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)])
    return np.array([right, np.cross(toward, right), toward])


def _frames(drawing: Drawing, times: np.ndarray) -> np.ndarray:
    return np.array([drawing.take.frame_at(each) for each in times])


def _hidden(bodies: np.ndarray, points: np.ndarray, azimuth: float) -> float:
    """The share of the bodies that some of the scene's points are in front of."""
    bodies, points = (each @ view_axes(azimuth, ELEVATION).T for each in (bodies, points))
    near = KDTree(points[:, :2]).query_ball_point(bodies[:, :2], _BESIDE)
    return float(np.mean([(points[each, 2] > depth + _BEFORE).any() for each, depth in zip(near, bodies[:, 2])]))


def _clearest_turn(drawing: Drawing, frames: np.ndarray, facing: float) -> float:
    samples, hidden = [(scatter(mesh, 2000).points, poses) for mesh, poses, _ in drawing.props], []
    for frame in frames[:: 1 + len(frames) // 10]:
        scene = np.vstack([placed(points, poses[[frame]])[0] for points, poses in samples])
        hidden.append([_hidden(drawing.bodies[frame, 1:, :3], scene, facing + turn) for turn in _TURNS])
    shares = np.mean(hidden, axis=0)
    return _TURNS[np.argmax(shares < shares.min() + _CLEAR_ENOUGH)]


def _facing(result: AnyResult, frames: np.ndarray) -> float:
    """Degrees. Hands face the way that the human's fingers point."""
    if isinstance(result, HandResult):
        ahead = np.mean([each[frames, 9] - each[frames, 0] for each in result.human_hands.values()], axis=(0, 1))
        return np.degrees(np.arctan2(*ahead[1::-1]))
    hips = result.robot.sites(("left_hip", "right_hip"))
    left, right = result.robot.linkage.locate(hips, result.qpos[frames]).mean(axis=0)
    return np.degrees(np.arctan2(*(left - right)[1::-1])) - 90


def _azimuth(drawing: Drawing, frames: np.ndarray, turn: float | None) -> float:
    facing = _facing(drawing.take.result, frames)
    if turn is None:
        turn = _clearest_turn(drawing, frames, facing) if drawing.props else _TURNS[0]
    return facing + turn


def outline(drawing: Drawing, times: np.ndarray) -> np.ndarray:
    """(times, points, 3): the corners of boxes around the robot's parts and the objects."""
    frames = _frames(drawing, times)
    shells = [(mesh, drawing.bodies[:, body]) for body, mesh, _ in drawing.skin]
    movers = shells + [each[:2] for each in drawing.props[: len(drawing.take.result.scene.objects)]]
    return np.hstack(
        [
            placed(corners([mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)]), poses[frames])
            for mesh, poses in movers
        ]
    )


def _middle(points: np.ndarray, axis: int | tuple[int, int]) -> np.ndarray:
    return (points.min(axis=axis) + points.max(axis=axis)) / 2


def distance_for(offsets: np.ndarray, aspect: float) -> float:
    """At which points, given in the view's axes from its target, are all in the picture."""
    reach = np.maximum(np.abs(offsets[..., 0]) / aspect, np.abs(offsets[..., 1]))
    return float((offsets[..., 2] + _MARGIN * reach / np.tan(np.radians(FIELD_OF_VIEW / 2))).max())


def plan_shot(drawings: Sequence[Drawing], times: np.ndarray, aspect: float, aim: Aim) -> Shot:
    turn, elevation, stay, steady = aim
    azimuth = _azimuth(drawings[0], _frames(drawings[0], times), turn)
    axes = view_axes(azimuth, elevation)
    points = np.hstack([outline(drawing, times) for drawing in drawings]) @ axes.T
    step = np.abs(np.diff(times)).mean() if np.ptp(times) else np.inf
    moving = gaussian_filter1d(_middle(points, 1), max(steady / step, 0.01), axis=0, mode="nearest")
    fixed = np.broadcast_to(_middle(points, (0, 1)), moving.shape)
    near, far = (distance_for(points - targets[:, None], aspect) for targets in (moving, fixed))
    targets, distance = (fixed, far) if far < stay * near else (moving, near)
    upright = distance_for(np.array([0, drawings[0].take.result.robot.height / 2, 0]), aspect)
    return Shot(targets @ axes, max(distance, upright), azimuth, elevation)
