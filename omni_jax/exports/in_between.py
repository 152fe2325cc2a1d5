"""Take the robot out of the scene and out of itself in the frames that lie between those that were solved.

A foot that clears an edge in two frames can cut through it on the way from one to the other.
"""

from dataclasses import replace

import mujoco
import numpy as np

from omni_jax.results.result import Result
from omni_jax.robot.tree import BASE_DOFS

_DEEPEST, _AIM = 0.003, 0.002
"""Metres: a frame that is deeper than the first is moved until it is only as deep as the second."""
_ROUNDS, _DAMPING, _BASE_SHARE = 8, 1e-3, 0.1


class _Scene:
    def __init__(self, result: Result, mjcf: str) -> None:
        self.model = mujoco.MjModel.from_xml_string(mjcf)
        self.data, self.robot = mujoco.MjData(self.model), result.robot
        self.lower, self.upper = result.joints.min(axis=0), result.joints.max(axis=0)
        self.mobility = np.zeros(self.model.nv)
        self.mobility[:BASE_DOFS], self.mobility[BASE_DOFS + self.robot.linkage.moving] = _BASE_SHARE, 1
        self.on_robot = self.model.body_rootid[self.model.geom_bodyid] == self.model.jnt_bodyid[0]

    def depths(self, qpos: np.ndarray) -> np.ndarray:
        """Of each of MuJoCo's contacts; zero for one that is not the robot's."""
        self.data.qpos = qpos
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_collision(self.model, self.data)
        return -self.data.contact.dist * self.on_robot[self.data.contact.geom].any(axis=1)

    def _jacobian(self, point: np.ndarray, body: int) -> np.ndarray:
        both = np.zeros((2, 3, self.model.nv))
        mujoco.mj_jac(self.model, self.data, *both, point, body)
        return both.reshape(6, -1)

    def _step(self, depths: np.ndarray, planted: np.ndarray) -> np.ndarray:
        """The least change that opens the deep contacts, and leaves the planted feet where they are."""
        model, data, deep = self.model, self.data, np.flatnonzero(depths > _AIM)
        mujoco.mj_comPos(model, data)
        rows = []
        for contact in (data.contact[number] for number in deep.tolist()):
            first, second = (self._jacobian(contact.pos, body)[:3] for body in model.geom_bodyid[contact.geom])
            rows.append(contact.frame[:3] @ (second - first))
        joints = np.r_[0, self.robot.linkage.moving + 1]
        for body in (model.jnt_bodyid[joints[foot.link]] for foot, down in zip(self.robot.feet, planted) if down):
            rows += [*(10 * self._jacobian(data.xpos[body], body))]
        matrix, wanted = np.array(rows) * self.mobility, np.pad(depths[deep] - _AIM, (0, len(rows) - len(deep)))
        return self.mobility * (matrix.T @ np.linalg.solve(matrix @ matrix.T + _DAMPING * np.eye(len(rows)), wanted))

    def freed(self, qpos: np.ndarray, planted: np.ndarray) -> np.ndarray:
        best, least, joints = qpos, np.inf, slice(7, self.robot.linkage.model.nq)
        for _ in range(_ROUNDS):
            depths = self.depths(qpos)
            if (deepest := depths.max(initial=0)) < least:
                best, least = qpos, deepest
            if deepest <= _DEEPEST:
                break
            mujoco.mj_integratePos(self.model, qpos := qpos.copy(), self._step(depths, planted), 1)
            qpos[joints] = self.robot.couplings.applied(qpos[joints].clip(self.lower, self.upper))
        return best


def freed(result: Result, between: np.ndarray, mjcf: str) -> Result:
    """Only the frames flagged as `between` change. `mjcf` is the whole scene's."""
    scene, qpos = _Scene(result, mjcf), result.qpos.copy()
    for frame in np.flatnonzero(between):
        qpos[frame] = scene.freed(qpos[frame], result.planted[frame])
    return replace(result, qpos=qpos)
