"""One clip in, one robot trajectory out."""

from collections.abc import Sequence
from pathlib import Path

from omni_jax.choices import Solver
from omni_jax.motion.motion import Motion, checked_fps
from omni_jax.motion.readers import load_motion
from omni_jax.pipeline.attempts import solve_clips
from omni_jax.pipeline.compile_cache import use_compile_cache
from omni_jax.pipeline.job import prepare
from omni_jax.problem.margins import Margins
from omni_jax.problem.settings import Settings
from omni_jax.problem.settings_file import chosen
from omni_jax.problem.weights import Weights
from omni_jax.residuals.graph import Graph
from omni_jax.residuals.residual import Residual
from omni_jax.results.result import Result
from omni_jax.robot.loading import load_robot
from omni_jax.robot.robot import Robot
from omni_jax.scene.scene import MeshSource, Objects, Scene, load_scene
from omni_jax.solvers.banded.hardware import serial_blas


def load_inputs(
    motion: str | Path | Motion, robot: str | Path | Robot, object: Objects, terrain: MeshSource | None, fps: float
) -> tuple[Motion, Scene, Robot]:
    """The motion comes at the result's frame rate."""
    robot = robot if isinstance(robot, Robot) else load_robot(robot)
    motion = motion if isinstance(motion, Motion) else load_motion(motion)
    scene = load_scene(object, terrain, motion.z_up_from_source)
    return motion.resampled(checked_fps(fps, "--fps")), scene, robot


def retarget(
    motion: str | Path | Motion,
    *,
    robot: str | Path | Robot = "g1",
    object: Objects = None,
    terrain: MeshSource | None = None,
    fps: float = 30.0,
    weights: Weights | None = None,
    margins: Margins | None = None,
    self_collision: bool | None = None,
    solver: Solver | None = None,
    terms: Sequence[Residual | Graph] = (),
    settings: Settings | str | Path | None = None,
) -> Result:
    """Retarget a human clip to a robot, keeping how the human stood toward the object and the terrain.

    Args:
        motion: A motion file, or a `Motion` from `load_motion` (which takes all that is about the source).
        robot: Anything that `load_robot` takes, or a `Robot`.
        object: The mesh of the object that the clip tracks, in metres, or a list with one for each of several.
        terrain: A mesh that stands still in the clip's world, in metres.
        fps: The result's frame rate.
        weights: How much each cost counts.
        margins: How far to keep from the joints' limits and from the scene.
        self_collision: Whether the robot's links are kept out of each other. They are, unless `settings` says not.
        solver: `banded`, `jaxls` or `framewise`.
        terms: Your own, from `cost`, `inequality` and `equality`, and ready ones from `omni_jax.residuals`.
        settings: A TOML file, a result's file, or `Settings`. The arguments above override it, and terms add to it.

    Returns:
        The best trajectory found. Its `feasible` says whether every hard constraint holds.

    Raises:
        InputError: For bad input. That is before any solving, but for a term that gives a NaN.
    """
    settings = chosen(settings, terms, weights=weights, margins=margins, self_collision=self_collision, solver=solver)
    job = prepare(*load_inputs(motion, robot, object, terrain, fps), settings)
    use_compile_cache()
    with serial_blas():
        return job.result(solve_clips([job.problem], solver=settings.solver)[0])
