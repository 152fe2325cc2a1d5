"""What every baseline starts from and ends with: the human and the scene at one scale, and a `Result`."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from omni_jax.errors import InputError
from omni_jax.geometry.poses import IDENTITY
from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import ARM, HANDS, KEYPOINTS, LEG, SIDES, TRUNK, chain
from omni_jax.problem.phases import Phases, find_phases
from omni_jax.problem.scaling import Scaled, scale_to_robot
from omni_jax.problem.start import first_guess
from omni_jax.results.result import Check, Result
from omni_jax.robot.robot import Robot
from omni_jax.robot.tree import Sites
from omni_jax.scene.probe import floor_under
from omni_jax.scene.scene import Body, Scene


def indices(*names: str) -> list[int]:
    return [KEYPOINTS.index(name) for name in names]


_LIMBS = [indices("pelvis", *chain(side, limb)) for side in SIDES for limb in (LEG, ARM)]
BONES = np.array([bone for limb in _LIMBS for bone in pairwise(limb)])
"""(bones, 2) into `KEYPOINTS`, each from the pelvis outward, and after the one that it hangs from."""
TOES, ANKLES = indices("left_toe", "right_toe"), indices("left_ankle", "right_ankle")
_THIGHS_AND_SHINS = np.array([indices(*chain(side, LEG[first : first + 2])) for side in SIDES for first in (0, 1)])


def lengths(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The median distance within each pair of points (frames, N, 3)."""
    return np.median(np.linalg.norm(points[:, pairs[:, 1]] - points[:, pairs[:, 0]], axis=2), axis=0)


def at_rest(robot: Robot, sites: Sites | None = None) -> np.ndarray:
    """(1, sites, 3) in the base's frame. By default the sites are the keypoints."""
    return robot.linkage.locate(sites or robot.sites(KEYPOINTS), np.r_[IDENTITY, robot.rest_pose][None])


def leg_ratio(motion: Motion, robot: Robot) -> float:
    """The scale at which the human's steps suit the robot's legs."""
    own, humans = (lengths(points, _THIGHS_AND_SHINS) for points in (at_rest(robot), motion.keypoints(KEYPOINTS)))
    return float(own.sum() / humans.sum())


@dataclass(frozen=True)
class Stage:
    """Contacts, and the paths of objects, are found as for `omni_jax.retarget`."""

    motion: Motion
    scene: Scene
    robot: Robot
    phases: Phases
    scaled: Scaled

    @staticmethod
    def of(motion: Motion, scene: Scene, robot: Robot, scale: float) -> Stage:
        if robot.linkage.held or "left_hip_roll_joint" not in robot.joint_names or len(robot.joint_names) != 29:
            raise InputError(f"the baselines have settings only for the G1 with 29 joints, and not for {robot.name}")
        if len(scene.objects) > len(motion.object_tracks):
            raise InputError(f"the clip has the poses of {len(motion.object_tracks)} object(s), but more meshes")
        motion = replace(motion, object_tracks=motion.object_tracks[: len(scene.objects)])
        phases = find_phases(motion, scene)
        return Stage(motion, scene, robot, phases, scale_to_robot(motion, scene, phases, scale * motion.height))

    def start(self) -> np.ndarray:
        """The rest pose, with the trunk laid over the human's."""
        robot = self.robot
        return first_guess(
            self.scaled.keypoints[:, indices(*TRUNK)], robot.linkage, robot.sites(TRUNK), robot.rest_pose
        )

    def floors(self, keypoints: list[int]) -> np.ndarray:
        """(frames, keypoints): the height of the ground or the terrain under each."""
        source = self.phases.source
        under = floor_under(source.terrain, self.motion.keypoints(KEYPOINTS)[:, keypoints], source.ground)
        return self.scaled.scale * under.point[..., 2] + self.scaled.rise

    def set_down(self, qpos: np.ndarray, frames: slice) -> np.ndarray:
        """Moved up or down as a whole, so that its lowest point in those frames is on their lowest floor."""
        linkage, lowest = self.robot.linkage, np.inf
        poses = linkage.site_poses(link_origins(self.robot), qpos[frames])
        for link, vertices, _, radius in linkage.shapes():
            lowest = min(lowest, (poses[:, link, 2, :3] @ vertices.T + poses[:, link, 2, 3:]).min() - radius)
        return qpos + (self.floors(TOES)[frames].min() - lowest) * (np.arange(qpos.shape[1]) == 2)

    def result(self, qpos: np.ndarray, iterations: int) -> Result:
        """Only the joint limits are checked, so its `feasible` says little. `evaluate` measures the rest."""
        joints = qpos[:, 7:]
        excess = np.maximum(joints - self.robot.upper, self.robot.lower - joints).max(axis=1).clip(min=0)
        return Result(
            qpos=np.hstack([qpos, *self.scaled.object_tracks]),
            fps=self.motion.fps,
            robot=self.robot,
            scene=self.scene,
            scale=self.scaled.scale,
            ground_height=self.scaled.ground,
            keypoint_names=KEYPOINTS,
            human_keypoints=self.scaled.keypoints,
            planted=self.phases.planted,
            hand_contact=self.phases.touches.touched[:, HANDS] >= Body.TERRAIN,
            checks=(Check("joint limits", "rad", 1e-3, excess),),
            converged=True,
            iterations=iterations,
            device="",
            notes=self.motion.notes,
        )


def link_origins(robot: Robot) -> Sites:
    count = len(robot.linkage.tree.parents)
    return Sites(tuple(range(count)), np.zeros((count, 3)))
