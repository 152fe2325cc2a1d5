"""What a solver is given."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from omni_jax.pytrees import AnyArray, pytree, static
from omni_jax.robot.hulls import Hulls
from omni_jax.robot.kinematics import Trajectory
from omni_jax.robot.patches import Patches
from omni_jax.robot.tree import BASE, Sites, Tree
from omni_jax.scene.tracking import Obstacle
from omni_jax.terms.term import AnyTerm, Term


@pytree
class GraphTerm:
    """A user's jaxls costs on one clip: see `residuals.graph.Graph`."""

    name: str = static()
    costs: Callable[..., Sequence[Any]] = static()
    frames: int = static()
    variables: tuple[Any, ...]
    origin: AnyArray
    """Of the problem's world, in the result's, which those costs see."""


@pytree
class Problem:
    """A pytree of arrays. Weights, bounds and geometry are all traced, so changing them compiles nothing."""

    tree: Tree
    patches: Patches
    obstacles: tuple[Obstacle, ...]
    """The ground, at z = 0, is always there and is not among these."""
    terms: tuple[AnyTerm, ...]
    start: Trajectory
    frames: AnyArray | int
    """How many frames are real. The rest are padding."""
    hulls: Hulls | None = None
    """For terms on the robot's contacts with itself."""
    watched: Sites = BASE
    """Points whose paths come back with the solution."""
    graphs: tuple[GraphTerm, ...] = ()


def padded_length(frames: int) -> int:
    """The next of 144, 208, 304, 432, 624, 912, ...

    Each is an odd multiple of 16: whole vectors, and rows that do not fall on the same cache lines.
    Past 16,000 frames the steps are finer, since the padding would cost gigabytes and more time than compiling does.
    """
    sixteens = 9
    while 16 * sixteens < frames:
        sixteens = int((1.45 if sixteens < 1000 else 1.05) * sixteens) | 1
    return 16 * sixteens


def longer[T](per_frame: T) -> T:
    """Repeat the last frame of each array up to `padded_length`."""
    return jax.tree.map(
        lambda array: array[np.minimum(np.arange(padded_length(len(array))), len(array) - 1)], per_frame
    )


def padded(problem: Problem) -> Problem:
    """Make the problem longer, so that clips of similar length share a compiled program."""

    def longer_term(term: AnyTerm) -> AnyTerm:
        if isinstance(term, Term) and term.leading is not None:
            return term
        return replace(term, active=longer(term.active), data=longer(term.data))

    return replace(
        problem,
        obstacles=tuple(replace(each, world_from_mesh=longer(each.world_from_mesh)) for each in problem.obstacles),
        terms=tuple(map(longer_term, problem.terms)),
        start=longer(problem.start),
    )
