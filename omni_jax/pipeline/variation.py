"""The host's work on either side of a variant's solve."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from omni_jax.errors import InputError
from omni_jax.motion.skeletons import HANDS
from omni_jax.pipeline.job import Job
from omni_jax.problem import first_place
from omni_jax.problem.family import anchored
from omni_jax.problem.first_place import FirstPlace
from omni_jax.problem.layout import Change, Layout, ObjectLayout, Placement, TerrainLayout, footing
from omni_jax.problem.problem import Problem
from omni_jax.problem.variants import Draw, Variant
from omni_jax.results.contacts import TOUCH, ContactRecord
from omni_jax.results.metrics import acceleration_rms
from omni_jax.results.result import Check, Result
from omni_jax.robot.tree import Sites
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.prepared import object_probe
from omni_jax.scene.scene import Body
from omni_jax.solvers.solution import Solution

_MOST_DRAWS = 100
_ON_TOP = 0.02
"""Metres within which one object stands on another."""
_MOST_LOST = 0.1
"""The share of the nominal solution's hand contacts that a variant may lose."""
_ASTRAY = 0.1
"""Metres by which a hand may be further from its place than the nominal one, and still hold on."""
_ROUGHER = np.array([1.0, 5.0])
"""What a variant may add to `_roughness` in any case."""


class Merits(NamedTuple):
    """What a variant should be, the most important first. So the better of two attempts is the greater."""

    feasible: bool
    holds_on: bool
    smooth: bool
    converged: bool


def _roughness(job: Job, solution: Solution) -> np.ndarray:
    """The RMS acceleration of the base and of the joints."""
    real = np.asarray(solution.trajectory)[: len(job.motion.positions)]
    return np.array([acceleration_rms(part, job.motion.fps) or 0 for part in (real[:, :3], real[:, 7:])])


def _object_poses(placed: Placement, mesh: Mesh, nominal: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Of the mesh's own frame. `origin` is where the problem's world has its own."""
    path = np.asarray(placed.world_from_mesh[: len(nominal)])
    turns = Rotation.from_matrix(path[..., :3]).as_quat(scalar_first=True)
    turns *= np.where((turns * nominal[:, 3:]).sum(axis=1, keepdims=True) < 0, -1, 1)
    return np.hstack([origin + path[..., 3] - path[..., :3] @ (placed.stretch @ mesh.centre), turns])


def _check_unladen(objects: list[Mesh]) -> None:
    """For the objects where they start. One that stood on the first would be left in the air."""
    for number, other in enumerate(objects[1:], start=2):
        lowest = other.vertices[other.vertices[:, 2] < other.vertices[:, 2].min() + _ON_TOP]
        raised = lowest[0, 2] > objects[0].vertices[:, 2].min() + 2 * _ON_TOP
        if raised and object_probe(objects[0]).within(lowest, _ON_TOP).any():
            raise InputError(f"variants change the first object, but object {number} stands on it; give that one first")


@dataclass(frozen=True, eq=False)
class Family:
    """A solved clip, and what its variants share."""

    job: Job
    layout: Layout
    first_place: FirstPlace | None
    problem: Problem
    held: np.ndarray
    """(frames, hands): where the nominal solution keeps the human's contacts."""
    offsets: np.ndarray
    """(frames, hands): how far its hands are from their places."""
    roughness: np.ndarray
    """The nominal solution's."""

    @staticmethod
    def of(job: Job, nominal: Solution) -> Family:
        robot, scene, fps, frames = job.robot, job.scene, job.motion.fps, len(job.motion.positions)
        trajectory = np.array(nominal.trajectory, float)
        soles = Sites.join([end for foot in robot.feet for end in (foot.heel, foot.toe)])
        feet = (
            robot.linkage.locate(soles, robot.linkage.full(trajectory[:frames]))
            .reshape(frames, len(robot.feet), 2, -1, 3)
            .mean(axis=3)
        )
        stands_on = footing(trajectory[:frames], feet[..., 2].min(axis=2), job.phases.planted, fps)

        ground = scene.terrain and scene.terrain.transformed(job.scaled.scale * np.eye(3), -job.scaled.origin)
        terrain = None if ground is None else TerrainLayout.of(ground.outline, stands_on[0])
        objects, starts = [], []
        for body, mesh in enumerate(scene.objects, Body.OBJECT):
            path = np.asarray(job.obstacles[body].world_from_mesh[:frames])
            holding = job.phases.touches.touched[:, HANDS] == body
            objects.append(ObjectLayout.of(mesh.outline - mesh.centre, path, holding, stands_on, fps))
            starts.append(mesh.transformed(path[0, :, :3], path[0] @ np.r_[-mesh.centre, 1]))
        _check_unladen(starts)
        others = starts[1:] if ground is None else [ground, *starts[1:]]
        place = FirstPlace.of(objects[0], terrain, scene.objects[0], others, feet[0]) if objects else None
        problem = anchored(job.problem, trajectory, nominal.contacts, robot, fps, job.settings)
        layout, held = Layout(stands_on, terrain, tuple(objects), fps), job.hand_gaps(nominal) < TOUCH
        offsets = job.contacts(nominal, job.human_places, job.scaled.origin).offsets[:, HANDS]
        return Family(job, layout, place, problem, held, offsets, _roughness(job, nominal))

    def variant(self, request: Variant | Draw) -> Variant:
        """A draw is made again while it would start the object on the robot's feet, in the terrain or off a ledge."""
        if isinstance(request, Variant):
            return request
        for drawn in islice(request.attempts(clip=len(self.held)), _MOST_DRAWS):
            variant = drawn.limited_to(self.job.scene.bodies)
            if self.first_place is None or self.first_place.is_free(variant):
                break
        return variant

    def _shift(self, change: Change) -> np.ndarray:
        """The world is moved as need be, so that a matrix alone still places the terrain."""
        if change.terrain is None:
            return np.zeros(3)
        origin = self.job.scaled.origin
        return np.asarray(change.terrain.stretch @ origin - change.terrain.world_from_mesh[0, :, 3] - origin)

    def _contacts(self, change: Change, solution: Solution) -> ContactRecord:
        places = self.job.human_places
        for body, placed in change.placements.items():
            places = places.stretched(body, placed.stretch).on_path(body, placed.world_from_mesh[: len(self.held)])
        return self.job.contacts(solution, places, self.job.scaled.origin + self._shift(change))

    def _hand_check(self, contacts: ContactRecord) -> Check:
        """A variant that lets go of what the nominal solution holds is no variant of that interaction."""
        astray = contacts.offsets[:, HANDS] - self.offsets
        gaps = self.held * np.maximum(contacts.gaps[:, HANDS], astray * (astray > _ASTRAY))
        lets_go = (gaps > TOUCH).sum() > _MOST_LOST * self.held.sum()
        return Check("hand contact", "m", TOUCH, gaps.max(axis=1) * lets_go)

    def merits(self, change: Change, solution: Solution) -> Merits:
        smooth = _roughness(self.job, solution) <= np.maximum(2 * self.roughness, self.roughness + _ROUGHER)
        holds_on = not len(self._hand_check(self._contacts(change, solution)).failing_frames)
        return Merits(bool(solution.feasible), holds_on, bool(smooth.all()), bool(solution.converged))

    def result(self, variant: Variant, change: Change, solution: Solution) -> Result:
        contacts, origin, shift = self._contacts(change, solution), self.job.scaled.origin, self._shift(change)
        result = self.job.result(solution, contacts)
        qpos, checks = result.qpos, [self._hand_check(contacts)]
        if change.terrain is not None:
            result = replace(result, terrain_stretch=np.asarray(change.terrain.stretch))
        for poses, placed, mesh in zip(result.object_tracks, change.objects, self.job.scene.objects):
            poses[:] = _object_poses(placed, mesh, poses, origin + shift)
        if change.objects:
            result = replace(result, object_stretch=np.asarray(change.objects[0].stretch))
        if self.first_place is not None and len(change.placements) > 1:
            misses = self.first_place.terrain_miss(variant) * (np.arange(len(qpos)) == 0)
            checks.append(Check("object placement", "m", first_place.TOLERANCE, misses))
        qpos[:, :3] += shift
        return replace(
            result,
            ground_height=result.ground_height + shift[2],
            human_keypoints=result.human_keypoints + shift,
            checks=(*result.checks, *checks),
            variant=variant,
        )
