"""One clip in, one robot trajectory out."""

from pathlib import Path

import jax
import numpy as np

from omni_jax.errors import InputError
from omni_jax.motion.motion import Motion, UpAxis, checked_fps
from omni_jax.motion.readers import load_motion
from omni_jax.motion.skeletons import KEYPOINTS
from omni_jax.pipeline.compile_cache import use_compile_cache
from omni_jax.problem.build import build_problem
from omni_jax.problem.phases import find_phases
from omni_jax.problem.problem import padded
from omni_jax.problem.scaling import scale_to_robot
from omni_jax.problem.weights import Weights
from omni_jax.results.result import Check, Result
from omni_jax.robot.robot import Robot, load_robot
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.scene import load_scene
from omni_jax.solvers.banded.hardware import compiled
from omni_jax.solvers.banded.solve import solve
from omni_jax.terms.term import Constraint


def retarget(
    motion: str | Path | Motion,
    *,
    robot: str | Path | Robot = "g1",
    object: str | Path | Mesh | None = None,
    terrain: str | Path | Mesh | None = None,
    fps: float = 30.0,
    weights: Weights | None = None,
) -> Result:
    """Retarget a human clip to a robot, keeping how the human stood toward the object and the terrain.

    Args:
        motion: A motion file, or a `Motion` from `load_motion` (which takes a frame rate and a height).
        robot: A built-in robot's name, or a robot's TOML file.
        object: The mesh of the object that the clip tracks, in metres.
        terrain: A mesh that stands still in the clip's world, in metres.
        fps: The result's frame rate.
        weights: How much each cost counts.

    Returns:
        The best trajectory found. Its `feasible` says whether every hard constraint holds.

    Raises:
        InputError: Before any solving, for bad input.
    """
    robot = robot if isinstance(robot, Robot) else load_robot(robot)
    motion = (motion if isinstance(motion, Motion) else load_motion(motion)).resampled(checked_fps(fps, "--fps"))
    scene = load_scene(object, terrain)
    if scene.object is not None and motion.object_poses is None:
        raise InputError("an object mesh was given, but the motion has no object poses; a fixed mesh is --terrain")

    phases = find_phases(motion, scene)
    scaled = scale_to_robot(motion, scene, phases, robot.height)
    problem = build_problem(motion, scene, robot, phases, scaled, weights or Weights())
    use_compile_cache()
    solution = compiled(solve)(padded(problem))

    frames = len(problem.start)
    qpos = np.array(solution.trajectory, float)[:frames]
    qpos[:, :3] += scaled.origin
    (device,) = solution.trajectory.devices()
    return Result(
        qpos=qpos if scaled.object_poses is None else np.hstack([qpos, scaled.object_poses]),
        fps=motion.fps,
        robot=robot,
        scene=scene,
        scale=scaled.scale,
        ground_height=scaled.ground,
        keypoint_names=KEYPOINTS,
        human_keypoints=scaled.keypoints,
        planted=phases.planted,
        hand_contact=phases.on_object | phases.on_terrain,
        checks=tuple(
            Check(term.name, term.role.unit, term.role.tolerance, np.asarray(solution.misses[term.name])[:frames])
            for term in problem.terms
            if isinstance(term.role, Constraint)
        ),
        converged=bool(solution.converged),
        iterations=int(solution.iterations),
        device=device.device_kind if device.platform != "cpu" else "CPU",
        notes=motion.notes,
    )
