"""Add the user's terms to a clip's problem."""

from dataclasses import replace

import numpy as np

from omni_jax.errors import InputError
from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import FEET
from omni_jax.problem.contacts import human_places, on_paths
from omni_jax.problem.phases import Phases
from omni_jax.problem.problem import GraphTerm, Problem
from omni_jax.problem.scaling import Scaled
from omni_jax.problem.settings import Settings
from omni_jax.residuals.binding import bind
from omni_jax.robot.robot import Robot
from omni_jax.scene.scene import Body
from omni_jax.scene.tracking import Obstacle
from omni_jax.terms.anchor import VARIANTS_ONLY
from omni_jax.terms.places import Places
from omni_jax.terms.rest_pose import STANDING


def _object(scaled: Scaled, obstacles: dict[int, Obstacle]) -> Places | None:
    """The origin of the first one's mesh, as a place, so that it moves with a variant's."""
    if Body.OBJECT not in obstacles:
        return None
    body = np.full((len(scaled.keypoints), 1), Body.OBJECT)
    origin = np.broadcast_to(-scaled.object_centres[0], (*body.shape, 3))
    return on_paths(Places.of(body, origin, 0 * origin), obstacles)


def added_terms(
    problem: Problem,
    motion: Motion,
    robot: Robot,
    phases: Phases,
    scaled: Scaled,
    obstacles: dict[int, Obstacle],
    settings: Settings,
) -> Problem:
    if not settings.terms:
        return problem
    built_in = {*(term.name for term in problem.terms), *vars(settings.weights), *VARIANTS_ONLY, STANDING}
    if taken := {term.name for term in settings.terms} & built_in:
        raise InputError(f"a built-in term or weight is named {taken.pop()!r}; give yours another name")
    frames = len(motion.positions)
    clip = {
        "human": scaled.keypoints - scaled.origin,
        "planted": phases.planted * 1.0,
        "flat": phases.flat,
        "touching": (phases.touches.touched > 0) * 1.0,
        "time": np.arange(frames) / motion.fps,
        "support": Places(*(part[:, FEET] for part in human_places(phases.touches, scaled, obstacles))),
        "object": _object(scaled, obstacles),
    }
    terms = [bind(each, robot, motion, clip, scaled.origin) for each in settings.residuals]
    graphs = [
        GraphTerm(each.name, each.costs, frames, tuple(each.variables), scaled.origin) for each in settings.graphs
    ]
    return replace(problem, terms=(*problem.terms, *terms), graphs=tuple(graphs))
