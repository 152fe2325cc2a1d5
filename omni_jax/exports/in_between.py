"""Mend the frames that lie between those that were solved.

A foot that clears an edge in two frames can cut through it on the way from one to the other, and a planted one wanders.
"""

from dataclasses import replace

import mujoco
import numpy as np

from omni_jax.exports.scenes import scene_mjcf
from omni_jax.geometry.poses import poses_between
from omni_jax.results.physics import Physics
from omni_jax.results.result import Check, Result
from omni_jax.robot.tree import BASE_DOFS
from omni_jax.scene.convex_parts import object_parts
from omni_jax.scene.scene import Body, body_name

_DEEPEST, _AIM, _ASTRAY = 0.0015, 0.0008, 0.0002
"""Metres. A contact that is deeper than the first is opened to the second. A planted foot may be off by the third."""
_LEFT = 5e-4
"""Metres beyond those, over which a frame counts as not mended."""
_ROUNDS, _DAMPING, _BASE_SHARE = 8, 1e-4, 0.3
_FOOT_WEIGHTS = np.array([3, 3, 3, 0.4, 0.4, 0.4])
Feet = dict[int, np.ndarray]
"""The poses that the planted feet should have, by their bodies."""


class _Scene:
    def __init__(self, result: Result, mjcf: str) -> None:
        self.model = mujoco.MjModel.from_xml_string(mjcf)
        self.data, self.robot = mujoco.MjData(self.model), result.robot
        self.lower, self.upper = result.joints.min(axis=0), result.joints.max(axis=0)
        self.mobility = np.zeros(self.model.nv)
        self.mobility[:BASE_DOFS], self.mobility[BASE_DOFS + self.robot.linkage.moving] = _BASE_SHARE, 1
        self.on_robot = self.model.body_rootid[self.model.geom_bodyid] == self.model.jnt_bodyid[0]
        self.excess = np.zeros(self.model.ngeom)
        for body, mesh in enumerate(result.scene.objects, Body.OBJECT):
            self.excess[self.model.geom_bodyid == self.model.body(body_name(body)).id] = object_parts(mesh).excess
        """For each geom, how far it may stick out of the object that it is a part of."""

    def _misses(self, qpos: np.ndarray, feet: Feet) -> tuple[np.ndarray, np.ndarray]:
        """The depth of each of MuJoCo's contacts that is the robot's, and how far each foot must shift and turn."""
        data, errors = self.data, np.zeros((len(feet), 6))
        data.qpos = qpos
        mujoco.mj_kinematics(self.model, data)
        mujoco.mj_collision(self.model, data)
        for error, (body, pose) in zip(errors, feet.items()):
            mujoco.mju_subQuat(error[3:], pose[3:], data.xquat[body])
            error[:3], error[3:] = pose[:3] - data.xpos[body], data.xmat[body].reshape(3, 3) @ error[3:]
        geoms = data.contact.geom
        return -(data.contact.dist + self.excess[geoms].sum(axis=1)) * self.on_robot[geoms].any(axis=1), errors

    def _jacobian(self, point: np.ndarray, body: int) -> np.ndarray:
        both = np.zeros((2, 3, self.model.nv))
        mujoco.mj_jac(self.model, self.data, *both, point, body)
        return both.reshape(6, -1)

    def _step(self, depths: np.ndarray, feet: Feet, errors: np.ndarray) -> np.ndarray:
        """The least change that opens the deep contacts, and puts the planted feet in their places."""
        model, data, deep = self.model, self.data, np.flatnonzero(depths > _AIM)
        mujoco.mj_comPos(model, data)
        rows = [_FOOT_WEIGHTS[:, None] * self._jacobian(data.xpos[body], body) for body in feet]
        for contact in (data.contact[number] for number in deep.tolist()):
            first, second = (self._jacobian(contact.pos, body)[:3] for body in model.geom_bodyid[contact.geom])
            rows.append(contact.frame[:3] @ (second - first))
        matrix, wanted = np.vstack(rows) * self.mobility, np.r_[(_FOOT_WEIGHTS * errors).ravel(), depths[deep] - _AIM]
        return self.mobility * (matrix.T @ np.linalg.solve(matrix @ matrix.T + _DAMPING * np.eye(len(matrix)), wanted))

    def mended(self, qpos: np.ndarray, feet: Feet) -> tuple[np.ndarray, float]:
        """Also returns by how much it is still too deep or too far off."""
        best, least, joints = qpos, np.inf, slice(7, self.robot.linkage.model.nq)
        for _ in range(_ROUNDS):
            depths, errors = self._misses(qpos, feet)
            miss = max(depths.max(initial=0) - _DEEPEST, np.abs(errors[:, :3]).max(initial=0) - _ASTRAY)
            if miss < least:
                best, least = qpos, miss
            if miss <= 0:
                break
            mujoco.mj_integratePos(self.model, qpos := qpos.copy(), self._step(depths, feet, errors), 1)
            qpos[joints] = self.robot.couplings.applied(qpos[joints].clip(self.lower, self.upper))
        return best, least


def mended(solved: Result, timed: Result, places: np.ndarray) -> Result:
    """`places` are where the frames of `timed` fall among those of `solved`. One that falls on one stays as it is."""
    scene, qpos, linkage = _Scene(timed, scene_mjcf(timed, Physics())), timed.qpos.copy(), solved.robot.linkage
    bodies = linkage.link_bodies[[foot.link for foot in solved.robot.feet]].tolist()
    states = linkage.body_states(solved.qpos)[:, bodies, :7].swapaxes(0, 1)
    misses, paths = np.zeros(len(qpos)), [poses_between(np.arange(len(poses)), poses, places) for poses in states]
    for frame in np.flatnonzero(np.abs(places - places.round()) > 1e-6):
        feet = {body: path[frame] for body, path, down in zip(bodies, paths, timed.planted[frame]) if down}
        qpos[frame], misses[frame] = scene.mended(qpos[frame], feet)
    return replace(timed, qpos=qpos, checks=(*timed.checks, Check("frames in between", "m", _LEFT, misses)))
