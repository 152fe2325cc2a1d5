"""Hands or arms with position servos, as one model whose root is a stand that does not move."""

from dataclasses import dataclass
from functools import cached_property

import mujoco
import numpy as np

from omni_jax.geometry.poses import IDENTITY
from omni_jax.robot.couplings import Couplings
from omni_jax.robot.mjcf import Linkage, joint_ranges
from omni_jax.robot.tree import Sites


@dataclass(frozen=True, eq=False)
class Rig:
    """Its `qpos` is the stand's pose, and then for each hand its carrier's joints and its own."""

    name: str
    mjcf: str
    height = 0.35
    """Metres: its size, for what is drawn beside it."""

    @cached_property
    def linkage(self) -> Linkage:
        return Linkage.of(mujoco.MjModel.from_xml_string(self.mjcf))

    @cached_property
    def joint_names(self) -> tuple[str, ...]:
        return tuple(self.linkage.model.joint(joint).name for joint in range(1, self.linkage.model.njnt))

    @cached_property
    def couplings(self) -> Couplings:
        return Couplings.of(self.linkage.model)

    @cached_property
    def ranges(self) -> tuple[np.ndarray, np.ndarray]:
        return joint_ranges(self.linkage.model)

    @property
    def driven(self) -> np.ndarray:
        """The joint of each servo."""
        return self.linkage.model.actuator_trnid[:, 0] - 1

    @property
    def stiffness(self) -> np.ndarray:
        """Of each servo."""
        return self.linkage.model.actuator_gainprm[:, 0]

    @cached_property
    def gearing(self) -> np.ndarray:
        """(joints, servos): how each joint moves with each servo, in the middle of their ranges."""
        middle, step = np.mean(self.ranges, axis=0), 1e-3
        nudged = self.couplings.applied(middle + step * np.eye(len(middle))[self.driven])
        return (nudged - self.couplings.applied(middle)).T / step

    def locate(self, sites: Sites, joints: np.ndarray) -> np.ndarray:
        """(frames, sites, 3, 4) in the stand's frame."""
        return self.linkage.site_poses(sites, np.hstack([np.tile(IDENTITY, (len(joints), 1)), joints]))
