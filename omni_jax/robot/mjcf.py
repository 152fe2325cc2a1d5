"""What the solver needs of a MuJoCo model: its tree, where its bodies sit on the links, and its collision shapes."""

from collections.abc import Mapping
from dataclasses import dataclass

import mujoco
import numpy as np
import trimesh
from scipy.spatial import ConvexHull

from omni_jax.errors import InputError
from omni_jax.robot.patches import Shape
from omni_jax.robot.tree import Sites, Tree

Geom, Joint = mujoco.mjtGeom, mujoco.mjtJoint
UNLIMITED = 1e3
_ROUND_SIDES = 48  # a 5 cm cylinder is then within 0.1 mm


def _transform(position: np.ndarray, wxyz: np.ndarray | tuple[float, ...] = (1.0, 0, 0, 0)) -> np.ndarray:
    rotation, matrix = np.empty(9), np.eye(4)
    mujoco.mju_quat2Mat(rotation, np.asarray(wxyz, float))
    matrix[:3, :3], matrix[:3, 3] = rotation.reshape(3, 3), position
    return matrix


def collision_geoms(model: mujoco.MjModel) -> list[int]:
    """The robot's geoms that collide; a floor or other geom of the world is not among them."""
    on_robot = model.body_rootid[model.geom_bodyid] == model.jnt_bodyid[0]
    return np.flatnonzero(on_robot & ((model.geom_contype | model.geom_conaffinity) != 0)).tolist()


def visual_geoms(model: mujoco.MjModel) -> list[int]:
    """The robot's other geoms, but for those that only show the mesh of one that collides."""
    colliding = collision_geoms(model)
    shown = {(model.geom_bodyid[geom], model.geom_dataid[geom]) for geom in colliding if model.geom_dataid[geom] >= 0}
    on_robot = np.flatnonzero(model.body_rootid[model.geom_bodyid] == model.jnt_bodyid[0]).tolist()
    return [g for g in on_robot if g not in colliding and (model.geom_bodyid[g], model.geom_dataid[g]) not in shown]


def joint_ranges(model: mujoco.MjModel) -> tuple[np.ndarray, np.ndarray]:
    lower, upper = np.where(model.jnt_limited[1:], model.jnt_range[1:].T, [[-UNLIMITED], [UNLIMITED]])
    return lower, upper


def geom_core(model: mujoco.MjModel, geom: int) -> tuple[np.ndarray, float]:
    """Points in the geom's frame and a radius: the geom is their convex hull, grown by that radius."""
    size = model.geom_size[geom]
    match Geom(model.geom_type[geom]):
        case Geom.mjGEOM_MESH:
            start, count = model.mesh_vertadr[model.geom_dataid[geom]], model.mesh_vertnum[model.geom_dataid[geom]]
            return model.mesh_vert[start : start + count].astype(float), 0.0
        case Geom.mjGEOM_SPHERE:
            return np.zeros((1, 3)), size[0]
        case Geom.mjGEOM_CAPSULE:
            return np.array([[0, 0, -size[1]], [0, 0, size[1]]]), size[0]
        case Geom.mjGEOM_BOX:
            return trimesh.bounds.corners([-size, size]), 0.0
        case Geom.mjGEOM_CYLINDER:
            rim = size[0] * np.exp(2j * np.pi * np.arange(_ROUND_SIDES) / _ROUND_SIDES)
            return np.array([(p.real, p.imag, z) for z in (-size[1], size[1]) for p in rim]), 0.0
        case Geom.mjGEOM_ELLIPSOID:
            return trimesh.creation.icosphere(3).vertices * size, 0.0
        case other:
            raise InputError(f"geom {geom} is a {other.name}, which cannot be a robot's collision shape")


def core_in_body(model: mujoco.MjModel, geom: int) -> tuple[np.ndarray, float]:
    """`geom_core` in the frame of the geom's body."""
    points, radius = geom_core(model, geom)
    body_from_geom = _transform(model.geom_pos[geom], model.geom_quat[geom])
    return points @ body_from_geom[:3, :3].T + body_from_geom[:3, 3], radius


@dataclass(frozen=True)
class Linkage:
    """A MuJoCo model, regrouped into one link for each joint that moves."""

    model: mujoco.MjModel
    tree: Tree
    bodies: dict[int, tuple[int, np.ndarray]]
    """For each MuJoCo body of the robot, its link and the 4 × 4 `link_from_body`."""
    held: Mapping[int, float]
    """The joints that stay at one value, and so only weld two bodies. They are numbered from after the free joint."""

    @property
    def moving(self) -> np.ndarray:
        """The other joints. A solver's trajectory has only these."""
        return np.setdiff1d(np.arange(self.model.njnt - 1), [*self.held])

    @property
    def columns(self) -> np.ndarray:
        """Those of the model's `qpos` that a solver's trajectory has."""
        return np.r_[:7, 7 + self.moving]

    @property
    def link_bodies(self) -> np.ndarray:
        """For each link, the body that has its joint."""
        return self.model.jnt_bodyid[np.r_[0, self.moving + 1]]

    def full(self, trajectory: np.ndarray) -> np.ndarray:
        """The model's `qpos` for a solver's trajectory."""
        qpos = np.empty((len(trajectory), self.model.nq))
        qpos[:, [7 + joint for joint in self.held]] = [*self.held.values()]
        qpos[:, self.columns] = trajectory
        return qpos

    @staticmethod
    def of(model: mujoco.MjModel, held: Mapping[int, float] | None = None) -> Linkage:
        held = held or {}
        kinds = [Joint(kind) for kind in model.jnt_type]
        if kinds[:1] != [Joint.mjJNT_FREE] or {*kinds[1:]} - {Joint.mjJNT_HINGE, Joint.mjJNT_SLIDE}:
            raise InputError("the model must have one free joint, at its root, and only hinges and slides below it")
        root = int(model.jnt_bodyid[0])
        if (model.body_rootid[model.jnt_bodyid] != root).any():
            raise InputError("the model has joints that are not below its free joint")

        bodies, parents, offsets = {root: (0, np.eye(4))}, [0], []
        for body in np.flatnonzero(model.body_rootid == root)[1:].tolist():
            link, link_from_parent = bodies[model.body_parentid[body]]
            link_from_body = link_from_parent @ _transform(model.body_pos[body], model.body_quat[body])
            for joint in range(model.body_jntadr[body], model.body_jntadr[body] + model.body_jntnum[body]):
                to_joint = link_from_body @ _transform(model.jnt_pos[joint]) @ _at(model, joint, held.get(joint - 1, 0))
                if joint - 1 not in held:
                    parents.append(link)
                    offsets.append(to_joint[:3])
                    link, to_joint = len(offsets), np.eye(4)
                link_from_body = to_joint @ _transform(-model.jnt_pos[joint])
            bodies[body] = link, link_from_body
        moving = [joint for joint in range(1, model.njnt) if joint - 1 not in held]
        hinge, axes = model.jnt_type[moving, None] == int(Joint.mjJNT_HINGE), model.jnt_axis[moving]
        return Linkage(model, Tree(tuple(parents), np.array(offsets), axes * hinge, axes * ~hinge), bodies, held)

    def sites(self, body_name: str, points: np.ndarray | list) -> Sites:
        """Points given in the frame of a named body."""
        names = {self.model.body(body).name: body for body in self.bodies}
        if body_name not in names:
            raise InputError(f"the model has no body {body_name!r}; it has {', '.join(names)}")
        return self._on_link(names[body_name], np.reshape(points, (-1, 3)))

    def body_states(self, qpos: np.ndarray) -> np.ndarray:
        """(frames, the model's bodies, 10) for `qpos` (frames, nq or more): each pose, and then its centre of mass."""
        data, states = mujoco.MjData(self.model), np.empty((len(qpos), self.model.nbody, 10))
        for state, values in zip(states, qpos):
            data.qpos = values[: self.model.nq]
            mujoco.mj_kinematics(self.model, data)
            state[:, :3], state[:, 3:7], state[:, 7:] = data.xpos, data.xquat, data.xipos
        return states

    def site_poses(self, sites: Sites, qpos: np.ndarray) -> np.ndarray:
        """(frames, sites, 3, 4) for `qpos` (frames, nq or more), by MuJoCo's kinematics. The axes are the links'."""
        data, bodies = mujoco.MjData(self.model), self.link_bodies[[*sites.links]]
        body_from_site = np.linalg.inv([self.bodies[body][1] for body in bodies]) @ [
            *map(_transform, np.asarray(sites.offsets))
        ]
        rotations, origins = np.empty((len(qpos), len(bodies), 9)), np.empty((len(qpos), len(bodies), 3))
        for frame, values in enumerate(qpos):
            data.qpos = values[: self.model.nq]
            mujoco.mj_kinematics(self.model, data)
            rotations[frame], origins[frame] = data.xmat[bodies], data.xpos[bodies]
        return np.concatenate([rotations.reshape(*origins.shape, 3), origins[..., None]], axis=3) @ body_from_site

    def locate(self, sites: Sites, qpos: np.ndarray) -> np.ndarray:
        """(frames, sites, 3) in the world."""
        return self.site_poses(sites, qpos)[..., 3]

    def shapes(self) -> list[Shape]:
        shapes = []
        for geom in collision_geoms(self.model):
            points, radius = core_in_body(self.model, geom)
            faces = np.zeros((0, 3), int) if radius else hull_faces(self.model, geom, points)
            placed = self._on_link(self.model.geom_bodyid[geom], points)
            shapes.append(Shape(placed.links[0], np.asarray(placed.offsets), faces, radius))
        if not shapes:
            raise InputError("the model has no collision geoms")
        return shapes

    def _on_link(self, body: int, points: np.ndarray) -> Sites:
        link, link_from_body = self.bodies[body]
        return Sites((link,) * len(points), points @ link_from_body[:3, :3].T + link_from_body[:3, 3])


def _at(model: mujoco.MjModel, joint: int, value: float) -> np.ndarray:
    """A model is drawn with each joint at its `ref` value. This moves one to another."""
    change, axis = value - model.qpos0[model.jnt_qposadr[joint]], model.jnt_axis[joint]
    if Joint(model.jnt_type[joint]) == Joint.mjJNT_SLIDE:
        return _transform(change * axis)
    return _transform(np.zeros(3), np.r_[np.cos(change / 2), np.sin(change / 2) * axis])


def hull_faces(model: mujoco.MjModel, geom: int, points: np.ndarray) -> np.ndarray:
    """MuJoCo has already found a mesh's hull: `mesh_graph` holds two counts, the edge tables, then the faces."""
    if Geom(model.geom_type[geom]) != Geom.mjGEOM_MESH or model.mesh_graphadr[model.geom_dataid[geom]] < 0:
        return ConvexHull(points).simplices
    graph = model.mesh_graph[model.mesh_graphadr[model.geom_dataid[geom]] :]
    vertices, faces = graph[:2]
    return graph[2 + 3 * vertices + 3 * faces :][: 3 * faces].reshape(-1, 3)
