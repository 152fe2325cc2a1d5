"""Where results stand in the viewer's world, and from where it is first seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from omni_jax.view.camera import Aim, Shot, distance_for, outline, plan_shot, view_axes
from omni_jax.view.drawing import Drawing

_ASPECT, _TIMES = 1.1, 40
_AISLE, _FROM_ABOVE = 0.2, 33.0
"""Metres between a grid's cells, and the degrees from which it is seen."""
_ROOM = 1.25
"""A factor on the distance from a robot that travels, to show where it is going."""
_ROWS_SHRINK = 0.8
"""How a grid's depth looks from there, against its width."""


def _times(drawing: Drawing) -> np.ndarray:
    return np.linspace(0, drawing.take.seconds, _TIMES)


def _covered(drawing: Drawing) -> np.ndarray:
    """Points around all the room that it ever takes."""
    terrain = drawing.take.result.terrain_mesh
    return np.vstack([*outline(drawing, _times(drawing)), *([terrain.outline] if terrain else [])])


def steady_path(drawing: Drawing) -> np.ndarray:
    """(frames, 3): under the robot, without its sway."""
    result = drawing.take.result
    return gaussian_filter1d(result.qpos[:, :3], 0.5 * result.fps, axis=0, mode="nearest") * [1, 1, 0]


@dataclass(frozen=True)
class Arrangement:
    shifts: np.ndarray
    """(results, 3): what is added to each one's points. The ground is then at zero."""
    shot: Shot
    """With one target."""
    travels: bool
    """The robot would leave that shot, which is then for a world that follows it."""
    fronts: Sequence[np.ndarray] = ()
    """Where a grid's labels go."""

    @staticmethod
    def overlaid(drawings: Sequence[Drawing]) -> Arrangement:
        first, times = drawings[0], _times(drawings[0])
        shot = plan_shot(drawings, times, _ASPECT, Aim(stay=2.0))
        travels = bool(np.ptp(shot.targets, axis=0).any())
        centre = np.r_[shot.targets[0, :2], first.take.result.ground_height]
        target = np.array([[0, 0, shot.targets[:, 2].mean() - centre[2]]])
        shot = shot._replace(targets=target, distance=shot.distance * (_ROOM if travels else 1))
        return Arrangement(np.tile(-centre, (len(drawings), 1)), shot, travels)

    @staticmethod
    def grid(drawings: Sequence[Drawing]) -> Arrangement:
        """In reading order, seen from the side on which the cells are shallowest."""
        turns = plan_shot(drawings[:1], _times(drawings[0]), _ASPECT, Aim()).azimuth + np.arange(-40, 41, 10)
        covered = list(map(_covered, drawings))
        azimuth = min(turns, key=lambda turn: np.ptp(covered[0] @ view_axes(turn, 0)[2]))
        axes = view_axes(azimuth, 0)[[0, 2, 1]]
        bounds = np.array([np.quantile(points @ axes.T, [0, 1], axis=0) for points in covered])
        sizes = np.ptp(bounds, axis=1)
        cell = sizes.max(axis=0) + np.array([_AISLE, _AISLE + sizes[:, 2].max(), 0])
        columns = int(np.clip(round(np.sqrt(_ROWS_SHRINK * len(drawings) * cell[1] / cell[0])), 1, len(drawings)))
        places = np.array([(number % columns, number // columns, 0) for number in range(len(drawings))])
        centres = (places - places.max(axis=0) / 2) * cell
        shifts = (centres - bounds.mean(axis=1) * [1, 1, 0]) @ axes
        shifts[:, 2] = [-drawing.take.result.ground_height for drawing in drawings]
        seen = np.vstack([points + shift for points, shift in zip(covered, shifts)]) @ view_axes(azimuth, _FROM_ABOVE).T
        shot = Shot(np.zeros((1, 3)), distance_for(seen, _ASPECT) / 1.1, azimuth, _FROM_ABOVE)
        return Arrangement(shifts, shot, False, list((centres + sizes * [0, 0.5, 0]) @ axes))
