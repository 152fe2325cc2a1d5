"""Lengthen a clip with a lead-in and a lead-out.

The solver treats their frames as any others, so they are as free of collisions and sliding.
"""

from dataclasses import replace

import numpy as np

from omni_jax.errors import InputError
from omni_jax.geometry.poses import as_matrices
from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import HANDS
from omni_jax.problem.coming_to_stand import coming_to_stand, ease
from omni_jax.problem.phases import Phases, find_phases
from omni_jax.scene.probe import floor_under
from omni_jax.scene.scene import Body, Scene

_CARRIED = 0.05
"""Metres over the floor."""
_FIRMING = (0.6, 1.0)
"""Between these shares of a lead, the robot's own rest pose takes over from the human's."""


def _check_put_down(motion: Motion, scene: Scene, phases: Phases, frame: int) -> None:
    for body in {*phases.touches.touched[frame, HANDS].tolist()} - {*range(Body.OBJECT)}:
        (pose,) = as_matrices(motion.object_tracks[body - Body.OBJECT][[frame]])
        points = scene.objects[body - Body.OBJECT].outline @ pose[:, :3].T + pose[:, 3]
        if (points - floor_under(phases.source.terrain, points, phases.source.ground).point)[:, 2].min() > _CARRIED:
            end, flag = ("starts", "--lead-in") if frame == 0 else ("ends", "--lead-out")
            raise InputError(
                f"the clip {end} with an object in the air, so {flag} would let go of it; cut it elsewhere"
            )


def with_leads(motion: Motion, scene: Scene) -> tuple[Motion, np.ndarray]:
    """Returns the longer motion, and for each frame from 0 to 1 how firmly the robot is to be in its rest pose."""
    if not any(motion.leads):
        return motion, np.zeros(len(motion.positions))
    phases = find_phases(replace(motion, corrections=()), scene)  # their times count the lead-in
    parts, firmness = [motion], [np.zeros(len(motion.positions))]
    for frame, seconds in zip((0, -1), motion.leads):
        if count := round(seconds * motion.fps):
            _check_put_down(motion, scene, phases, frame)
            order, place = (slice(None, None, -1), 0) if frame == 0 else (slice(None), len(parts))
            parts.insert(place, coming_to_stand(motion, phases, frame, count).at(order))
            firmness.insert(place, ease(count, _FIRMING)[order, 0] ** 2)
    positions, axes = (np.concatenate([getattr(part, name) for part in parts]) for name in ("positions", "axes"))
    tracks = tuple(map(np.concatenate, zip(*(part.object_tracks for part in parts))))
    return replace(motion, positions=positions, axes=axes, object_tracks=tracks, leads=(0, 0)), np.concatenate(firmness)
