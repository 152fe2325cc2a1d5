"""The host's work on either side of a solve."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from omni_jax.errors import InputError
from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import FEET, HANDS, KEYPOINTS
from omni_jax.problem.build import build_problem
from omni_jax.problem.contacts import human_places, palm_shares, still_shares
from omni_jax.problem.leads import with_leads
from omni_jax.problem.phases import Phases, find_phases
from omni_jax.problem.problem import Problem, padded
from omni_jax.problem.scaling import Scaled, scale_to_robot
from omni_jax.problem.settings import Settings
from omni_jax.results.contacts import ContactRecord
from omni_jax.results.result import Check, Result
from omni_jax.robot.robot import Robot
from omni_jax.scene.scene import Body, Scene
from omni_jax.scene.tracking import Obstacle
from omni_jax.solvers.chunks import device_name
from omni_jax.solvers.solution import Solution
from omni_jax.solvers.verdict import constraint_kinds
from omni_jax.terms.places import Places
from omni_jax.terms.rest_pose import standing
from omni_jax.terms.touch import TOUCH


@dataclass(frozen=True, eq=False)
class Job:
    """A problem that is ready to solve, and what it was made from."""

    motion: Motion
    scene: Scene
    robot: Robot
    phases: Phases
    scaled: Scaled
    problem: Problem
    source: Motion
    """Without the leads that `motion` has."""
    settings: Settings
    solved_on: str | None = None
    """The device's name, for a result that is made in another process than the solve."""

    @property
    def obstacles(self) -> dict[int, Obstacle]:
        """By `Body`."""
        return dict(enumerate(self.problem.obstacles, Body.OBJECT - (self.scene.terrain is not None)))

    @cached_property
    def human_places(self) -> Places:
        """Where the human's parts touch, in the problem's world."""
        return human_places(self.phases.touches, self.scaled, self.obstacles)

    @cached_property
    def hand_contact(self) -> np.ndarray:
        return np.asarray(self.human_places.body[:, HANDS] >= Body.TERRAIN)

    def hand_gaps(self, solution: Solution) -> np.ndarray:
        """(frames, hands): the distance to the mesh that the human's hand touches, and else infinity."""
        gaps = np.asarray(solution.gaps[TOUCH])[: len(self.hand_contact), HANDS]
        return np.where(self.hand_contact, gaps.clip(min=0), np.inf)

    def parts(self, solution: Solution) -> np.ndarray:
        """(frames, parts, 3): where the robot's are, in the problem's world."""
        return np.asarray(solution.watched)[: len(self.hand_contact)]

    def contacts(self, solution: Solution, places: Places, origin: np.ndarray) -> ContactRecord:
        """`origin` is where the problem's world has its own in the result's."""
        body, poses = np.asarray(places.body, np.int8), np.asarray(places.world_from_body)
        points, normals = (np.einsum("tpij,tpj->tpi", poses[..., :3], each) for each in (places.point, places.normal))
        points += poses[..., 3]
        away = self.parts(solution) - points
        offsets = np.linalg.norm(away - normals * (away * normals).sum(axis=2, keepdims=True), axis=2)
        offsets[:, FEET] *= ~self.phases.planted
        touches, touching = self.phases.touches, body > 0
        flat, gaps = palm_shares(touches) == 1, np.asarray(solution.gaps[TOUCH])[: len(body)].clip(min=0)
        flat[:, FEET] = self.phases.flat == 1
        return ContactRecord(
            body=body,
            points=(touching[..., None] * (points + origin)).astype(np.float32),
            normals=(touching[..., None] * normals).astype(np.float32),
            flat=touching & flat,
            still=touching & (still_shares(touches) == 1),
            gaps=(touching * gaps).astype(np.float32),
            offsets=(touching * offsets).astype(np.float32),
        )

    def result(self, solution: Solution, contacts: ContactRecord | None = None) -> Result:
        """A variant has its own `contacts`."""
        frames, scaled = len(self.motion.positions), self.scaled
        qpos = self.robot.linkage.full(np.asarray(solution.trajectory)[:frames])
        qpos[:, 7:] = self.robot.couplings.applied(qpos[:, 7:])
        qpos[:, :3] += scaled.origin
        for name, frame in solution.broken.items():
            if frame >= 0:
                raise InputError(f"term {name!r} or its derivative is NaN or infinite, first in frame {frame}")
        checks = tuple(
            Check(name, *kind, np.asarray(solution.misses[name])[:frames])
            for name, kind in constraint_kinds(self.problem, solution.misses).items()
        )
        history = np.empty((0, 2)) if solution.history is None else np.asarray(solution.history)
        return Result(
            qpos=np.hstack([qpos, *scaled.object_tracks]),
            fps=self.motion.fps,
            robot=self.robot,
            scene=self.scene,
            scale=scaled.scale,
            ground_height=scaled.ground,
            keypoint_names=KEYPOINTS,
            human_keypoints=scaled.keypoints,
            planted=self.phases.planted,
            hand_contact=self.hand_contact,
            checks=checks,
            converged=bool(solution.converged),
            iterations=int(solution.iterations),
            device=self.solved_on or device_name(),
            notes=self.motion.notes,
            contacts=contacts or self.contacts(solution, self.human_places, scaled.origin),
            term_costs={name: np.asarray(costs)[:frames] for name, costs in solution.costs.items()},
            history=history[~np.isnan(history[:, 0])],
            variables={name: np.asarray(values) for name, values in solution.variables.items()},
            source=self.source,
            settings=self.settings,
        )


def _with_tracks_for(scene: Scene, motion: Motion) -> Motion:
    """Without any mesh, a clip's objects are ignored."""
    meshes, tracks = len(scene.objects), len(motion.object_tracks)
    if meshes and not tracks:
        raise InputError(
            "an object mesh was given, but the motion has no object poses; "
            "give --object-poses, or a fixed mesh as --terrain"
        )
    if meshes and meshes != tracks:
        raise InputError(
            f"the clip has the poses of {tracks} object(s), but the meshes of {meshes}; give one --object for each"
        )
    return replace(motion, object_tracks=motion.object_tracks[:meshes])


def prepare(motion: Motion, scene: Scene, robot: Robot, settings: Settings) -> Job:
    """Find the contact phases, scale to the robot, and build the terms, at the motion's frame rate."""
    source = _with_tracks_for(scene, motion)
    motion, firmness = with_leads(source, scene)
    phases = find_phases(motion, scene)
    scaled = scale_to_robot(motion, scene, phases, robot.height)
    problem = build_problem(motion, scene, robot, phases, scaled, settings)
    if firmness.any():
        problem = replace(problem, terms=(*problem.terms, standing(robot.rest_pose[robot.linkage.moving], firmness)))
    return Job(motion, scene, robot, phases, scaled, padded(problem), source, settings)
