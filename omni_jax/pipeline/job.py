"""The host's work on either side of a solve."""

from dataclasses import dataclass

import jax
import numpy as np

from omni_jax.errors import InputError
from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import HANDS, KEYPOINTS
from omni_jax.problem.build import build_problem
from omni_jax.problem.phases import Phases, find_phases
from omni_jax.problem.problem import Problem, padded
from omni_jax.problem.scaling import Scaled, scale_to_robot
from omni_jax.problem.weights import Weights
from omni_jax.results.result import Check, Result
from omni_jax.robot.robot import Robot
from omni_jax.scene.scene import Scene
from omni_jax.solvers.solution import Solution
from omni_jax.terms.term import Constraint
from omni_jax.terms.touch import TOUCH


@dataclass(frozen=True)
class Job:
    """A problem that is ready to solve, and what it was made from."""

    motion: Motion
    scene: Scene
    robot: Robot
    phases: Phases
    scaled: Scaled
    problem: Problem

    def hand_gaps(self, solution: Solution) -> np.ndarray:
        """(frames, hands): the distance to what the human's hand touches, and infinity where it touches nothing."""
        touched = self.phases.touches.touched[:, HANDS]
        return np.where(touched, np.asarray(solution.gaps[TOUCH])[: len(touched), HANDS].clip(min=0), np.inf)

    def result(self, solution: Solution) -> Result:
        frames, scaled = len(self.motion.positions), self.scaled
        qpos = np.array(solution.trajectory, float)[:frames]
        qpos[:, :3] += scaled.origin
        checks = tuple(
            Check(term.name, term.role.unit, term.role.tolerance, np.asarray(solution.misses[term.name])[:frames])
            for term in self.problem.terms
            if isinstance(term.role, Constraint)
        )
        device = jax.local_devices()[0]
        return Result(
            qpos=qpos if scaled.object_poses is None else np.hstack([qpos, scaled.object_poses]),
            fps=self.motion.fps,
            robot=self.robot,
            scene=self.scene,
            scale=scaled.scale,
            ground_height=scaled.ground,
            keypoint_names=KEYPOINTS,
            human_keypoints=scaled.keypoints,
            planted=self.phases.planted,
            hand_contact=self.phases.touches.touched[:, HANDS] > 0,
            checks=checks,
            converged=bool(solution.converged),
            iterations=int(solution.iterations),
            device="CPU" if device.platform == "cpu" else device.device_kind,
            notes=self.motion.notes,
        )


def prepare(motion: Motion, scene: Scene, robot: Robot, weights: Weights) -> Job:
    """Find the contact phases, scale to the robot, and build the terms, at the motion's frame rate."""
    if scene.object is not None and motion.object_poses is None:
        raise InputError("an object mesh was given, but the motion has no object poses; a fixed mesh is --terrain")

    phases = find_phases(motion, scene)
    scaled = scale_to_robot(motion, scene, phases, robot.height)
    problem = build_problem(motion, scene, robot, phases, scaled, weights)
    return Job(motion, scene, robot, phases, scaled, padded(problem))
