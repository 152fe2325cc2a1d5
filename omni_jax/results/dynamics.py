"""Whether contact forces could drive a result: in each frame, the forces within friction cones that best explain it.

That is one non-negative least squares problem a frame. Its rows are the robot's wrench and each object's. The joint
torques over their limits have a small weight, which shares the load out among the contacts as a good controller would.
"""

from dataclasses import dataclass
from itertools import product

import mujoco
import numpy as np
import trimesh
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import nnls
from scipy.spatial import ConvexHull

from omni_jax.geometry.poses import angular_velocities, as_matrices, rates, unit
from omni_jax.results.physics import GRAVITY, Physics
from omni_jax.results.result import Result
from omni_jax.results.touching import Touching, find_touching
from omni_jax.robot.tree import BASE_DOFS
from omni_jax.scene.meshes import Mesh, once_per_mesh
from omni_jax.scene.probe import UP
from omni_jax.scene.scene import Body

FIGURES = (
    "unexplained_force_n",
    "unexplained_torque_nm",
    "unexplained_share",
    "object_unexplained_share",
    "torque_share",
    "implausible_share",
)
_SMOOTH = 0.03
"""Seconds. Second differences would otherwise be mostly noise."""
_CORNERS = np.array([*product((-1, 1), repeat=3)])
_EDGES = 5
_TORQUE_WEIGHT, _FORCE_WEIGHT = 0.05, 1e-3
_LEVER = 0.25
"""A torque counts as a force at this share of the robot's height."""
_MOST_UNEXPLAINED, _MOST_BAD_FRAMES = 0.25, 0.25


@dataclass(frozen=True)
class Dynamics:
    """Arrays have a row for each frame."""

    unexplained: np.ndarray
    """(frames, 1 + objects, 6): the force in newtons, and the torque about the centre of mass in newton-metres, that no
    contact supplies to the robot and to each object. In the world's axes."""
    unexplained_share: np.ndarray
    """(frames, 1 + objects): the same as a share of each one's weight, with a torque counted as a force at a quarter
    of the robot's height, or at the object's radius."""
    torques: np.ndarray
    """(frames, joints). A held joint's is zero."""
    torque_limits: np.ndarray
    """Infinite where the model gives none."""

    @property
    def torque_share(self) -> np.ndarray:
        """(frames,): of the joint that is nearest to its limit."""
        return (np.abs(self.torques) / self.torque_limits).max(axis=1)

    @property
    def bad_frames(self) -> np.ndarray:
        return (self.unexplained_share.max(axis=1) > _MOST_UNEXPLAINED) | (self.torque_share > 1)

    def figures(self) -> dict[str, float | None]:
        """By their names in `Metrics`."""
        force, torque = np.linalg.norm(self.unexplained[:, 0].reshape(-1, 2, 3), axis=2).mean(axis=0).tolist()
        objects = self.unexplained_share[:, 1:]
        values = (
            force,
            torque,
            float(self.unexplained_share[:, 0].mean()),
            float(objects.max(axis=1).mean()) if objects.size else None,
            float(np.percentile(self.torque_share, 95)) if np.isfinite(self.torque_limits).any() else None,
            float(self.bad_frames.mean()),
        )
        return dict(zip(FIGURES, values))

    @property
    def plausible(self) -> bool:
        return bool(self.bad_frames.mean() <= _MOST_BAD_FRAMES)


def _smooth(values: np.ndarray, fps: float) -> np.ndarray:
    return gaussian_filter1d(values, _SMOOTH * fps, axis=0, mode="nearest")


def _robot_needs(result: Result, frames: np.ndarray) -> tuple[np.ndarray, ...]:
    """By MuJoCo's inverse dynamics, with no contacts: the wrench about the centre of mass and then the joint torques;
    that centre; and each moving joint's twist about it, as (frames, joints, 6).
    """
    linkage, fps, base = result.robot.linkage, result.fps, as_matrices(result.qpos[:, :7])
    model, data, dofs = linkage.model, mujoco.MjData(linkage.model), BASE_DOFS + linkage.moving
    turning = np.einsum("tji,tj->ti", base[..., :3], angular_velocities(result.qpos[:, 3:7], fps))
    velocities = np.hstack([rates(result.qpos[:, :3], fps), turning, rates(result.joints, fps)])
    accelerations = _smooth(rates(velocities, fps), fps)
    needs, centres = np.empty((len(frames), model.nv)), np.empty((len(frames), 3))
    twists = np.empty((len(frames), len(dofs), 6))
    for row, frame in enumerate(frames):
        data.qpos, data.qvel, data.qacc = result.qpos[frame, : model.nq], velocities[frame], accelerations[frame]
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
            stage(model, data)
        mujoco.mj_rne(model, data, 1, needs[row])
        centres[row], twists[row] = data.subtree_com[model.jnt_bodyid[0]], data.cdof[dofs]
    torque = np.einsum("tij,tj->ti", base[frames, :, :3], needs[:, 3:6]) - np.cross(
        centres - base[frames, :, 3], needs[:, :3]
    )
    return np.hstack([needs[:, :3], torque, needs[:, dofs]]), centres, np.roll(twists, 3, axis=2)


@once_per_mesh
def _spread_of(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the covariance of the points of its convex hull, taken as a solid."""
    points = np.vstack([mesh.outline, mesh.centre + 1e-3 * _CORNERS])
    solid = trimesh.Trimesh(points, ConvexHull(points).simplices).convex_hull
    inertia = solid.moment_inertia / solid.mass
    return solid.center_mass, np.trace(inertia) / 2 * np.eye(3) - inertia


def mass_properties(mesh: Mesh, stretch: np.ndarray, mass: float) -> tuple[np.ndarray, np.ndarray]:
    """The centre of mass and the inertia about it, of the stretched mesh's hull at an even density."""
    centre, covariance = _spread_of(mesh)
    covariance = stretch @ covariance @ stretch.T
    return stretch @ centre, mass * (np.trace(covariance) * np.eye(3) - covariance)


def _object_needs(result: Result, number: int, mass: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Its wrench and centre in all frames, and its radius of gyration."""
    centre, inertia = mass_properties(result.scene.objects[number], result.object_stretches[number], mass)
    poses, fps = result.object_tracks[number], result.fps
    matrices = as_matrices(poses)
    centres = matrices @ np.r_[centre, 1]
    spin = matrices[..., :3] @ inertia @ matrices[..., :3].mT @ angular_velocities(poses[:, 3:], fps)[..., None]
    changes = _smooth(rates(np.hstack([mass * rates(centres, fps), spin[..., 0]]), fps), fps)
    return changes + np.r_[mass * GRAVITY * UP, 0, 0, 0], centres, np.sqrt(np.trace(inertia) / mass)


def _outermost(touching: Touching) -> Touching:
    """Of each mover's points on each body, those that span the rest."""
    _, starts, group = np.unique(touching.groups(), return_index=True, return_inverse=True)
    heights = touching.on_mover @ (_CORNERS * [1, 1.01, 1.02]).T
    return touching.where((heights == np.maximum.reduceat(heights, starts)[group]).any(axis=1))


def _cones(normals: np.ndarray, friction: float) -> np.ndarray:
    """(contacts, edges, 3)."""
    side = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
    angles = np.linspace(0, 2 * np.pi, _EDGES, endpoint=False)[:, None]
    return normals[:, None] + friction * (
        side[:, None] * np.cos(angles) + np.cross(normals, side)[:, None] * np.sin(angles)
    )


def _effects(
    result: Result, touching: Touching, friction: float, centres: np.ndarray, twists: np.ndarray
) -> np.ndarray:
    """(contacts, edges, rows): what a unit force along each edge supplies. `centres` is (frames, 1 + objects, 3)."""
    tree, forces = result.robot.linkage.tree, _cones(touching.normal, friction)
    links, owners = len(tree.parents), np.arange(centres.shape[1])
    pushed, pushing = (
        np.maximum(touching.mover - links + 1, 0),
        np.where(touching.body >= Body.OBJECT, touching.body - Body.OBJECT + 1, -1),
    )
    arms = touching.point[:, None] - centres[touching.frame]
    torques = np.cross(arms[:, None], forces[:, :, None])
    wrenches = np.concatenate([np.broadcast_to(forces[:, :, None], torques.shape), torques], axis=3)
    wrenches *= ((pushed[:, None] == owners) * 1.0 - (pushing[:, None] == owners))[:, None, :, None]
    above = tree.moves[BASE_DOFS:, touching.mover.clip(max=links - 1)].T
    at_joints = wrenches[:, :, 0] @ (twists[touching.frame] * above[..., None]).mT
    return np.concatenate([wrenches.reshape(*forces.shape[:2], 6 * len(owners)), at_joints], axis=2)


def check_dynamics(result: Result, physics: Physics | None = None, every: int = 1) -> Dynamics:
    """Find what contacts within 1 cm cannot explain of a result's motion, in `every` so many frames."""
    physics, frames, robot = physics or Physics(), np.arange(0, len(result.qpos), every), result.robot
    model, moving = robot.linkage.model, robot.linkage.moving
    limits = np.where(model.jnt_actfrclimited, np.abs(model.jnt_actfrcrange).max(axis=1), np.inf)[1:]
    masses = np.array(
        [model.body_subtreemass[model.jnt_bodyid[0]], *map(physics.mass_of, range(len(result.object_tracks)))]
    )
    needs, centre, twists = _robot_needs(result, frames)
    objects = [_object_needs(result, number, mass) for number, mass in enumerate(masses[1:])]
    needs = np.hstack([needs[:, :6], *(each[0][frames] for each in objects), needs[:, 6:]])
    centres = np.stack([centre, *(each[1][frames] for each in objects)], axis=1)

    levers = np.array([_LEVER * robot.height, *(each[2] for each in objects)])
    sizes = GRAVITY * masses[:, None] * np.column_stack([0 * levers + 1, levers]).repeat(3, axis=1)
    weights = np.r_[1 / sizes.ravel(), _TORQUE_WEIGHT / np.minimum(limits[moving], sizes[0, -1])]
    touching = _outermost(find_touching(result, frames))
    effects = _effects(result, touching, physics.friction, centres, twists)
    for row, own in zip(needs, np.split(effects, np.searchsorted(touching.frame, np.arange(1, len(frames))))):
        if len(own):
            columns = own.reshape(-1, len(weights)).T
            matrix = np.vstack(
                [weights[:, None] * columns, np.full(columns.shape[1], _FORCE_WEIGHT / sizes[:, 0].sum())]
            )
            row -= columns @ nnls(matrix, np.r_[weights * row, 0], maxiter=30 * max(matrix.shape))[0]

    torques, wrenches = np.zeros((len(frames), len(limits))), needs[:, : sizes.size].reshape(len(frames), -1, 6)
    torques[:, moving] = needs[:, sizes.size :]
    return Dynamics(wrenches, np.linalg.norm(wrenches / sizes, axis=2), torques, limits)
