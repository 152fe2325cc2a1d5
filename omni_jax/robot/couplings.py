"""Joints that follow others: a URDF's mimic joints, and an MJCF's equalities between joints."""

from typing import NamedTuple

import mujoco
import numpy as np
from jaxtyping import Float, Int
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from omni_jax.pytrees import AnyArray


def joint_equalities(model: mujoco.MjModel) -> np.ndarray:
    on = model.eq_active0.astype(bool) & (model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT))
    return np.flatnonzero(on & (model.eq_obj2id >= 0))


class Couplings(NamedTuple):
    """Joints are numbered as in `Robot.joint_names`."""

    followers: Int[AnyArray, " couplings"]
    leaders: Int[AnyArray, " couplings"]
    origins: Float[AnyArray, "2 couplings"]
    """The values of the follower and the leader from which both are counted."""
    polynomials: Float[AnyArray, "5 couplings"]
    """From the constant up."""

    @staticmethod
    def of(model: mujoco.MjModel) -> Couplings:
        rows = joint_equalities(model)
        joints = np.array([model.eq_obj1id[rows], model.eq_obj2id[rows]])
        return Couplings(
            joints[0] - 1, joints[1] - 1, model.qpos0[model.jnt_qposadr[joints]], model.eq_data[rows, :5].T
        )

    def wanted(self, joints: AnyArray) -> AnyArray:
        """Each follower's value, for joints on the last axis."""
        lead, value = joints[..., self.leaders] - self.origins[1], self.polynomials[-1]
        for coefficient in self.polynomials[-2::-1]:
            value = coefficient + lead * value
        return self.origins[0] + value

    def applied(self, joints: np.ndarray) -> np.ndarray:
        joints = joints.copy()
        for _ in range(1 + np.isin(self.leaders, self.followers).sum()):  # a follower may lead another
            joints[..., self.followers] = self.wanted(joints)
        return joints

    def spread(self, flags: np.ndarray) -> np.ndarray:
        """Flag too the joints that are coupled to flagged ones."""
        ties = coo_array((np.ones(len(self.leaders)), (self.followers, self.leaders)), (len(flags),) * 2)
        groups = connected_components(ties, directed=False)[1]
        return np.isin(groups, groups[flags])

    def among(self, joints: np.ndarray) -> Couplings:
        """Those between some of the joints, numbered as these are."""
        kept = np.isin(self.followers, joints)
        ends = (np.searchsorted(joints, each[kept]) for each in (self.followers, self.leaders))
        return Couplings(next(ends), next(ends), self.origins[:, kept], self.polynomials[:, kept])
