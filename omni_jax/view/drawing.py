"""One frame of a result as coloured meshes in the world. The viewer and the renderer draw the same list."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Literal, NamedTuple, get_args

import numpy as np
import trimesh

from omni_jax.geometry.poses import IDENTITY, unit
from omni_jax.hands.clips.clip import BONES
from omni_jax.motion.skeletons import ARM, LEG, SIDES, chain
from omni_jax.results.dataset import Dataset
from omni_jax.results.hand_result import HandResult
from omni_jax.results.index import Entry
from omni_jax.scene.meshes import Mesh
from omni_jax.tables import check_names
from omni_jax.view import palette
from omni_jax.view.mesh_edges import InteractionMesh
from omni_jax.view.palette import rgb
from omni_jax.view.skins import Skin, Wardrobe, hull_skin
from omni_jax.view.takes import Take

Layer = Literal["human", "contacts", "mesh", "collision"]
"""What can be shown besides the robot and the scene. `mesh` is the interaction mesh."""


def _primitive(made: trimesh.Trimesh) -> Mesh:
    return Mesh(np.array(made.vertices), np.array(made.faces))


BALL, ROD = _primitive(trimesh.creation.icosphere(2)), _primitive(trimesh.creation.cylinder(1, 2, sections=12))
"""Each reaches 1 from its centre, along every axis. The rod lies along z."""
FLOOR_DROP = 0.002
"""Metres by which the floor is drawn lower, so that terrain which lies on it shows."""
_BONES = [
    bone
    for side in SIDES
    for joints in (("pelvis", *chain(side, LEG)), ("neck", *chain(side, ARM)), ("pelvis", "neck", "head"))
    for bone in pairwise(joints)
]
_BONE, _JOINT, _HEAD, _CONTACT, _EDGE, _NODE = 0.008, 0.014, 0.035, 0.017, 0.0008, 0.005
"""Radii, as shares of the robot's height."""
_FAINT, _BLUSH = 0.42, 0.55


class Batch(NamedTuple):
    """Copies of one mesh."""

    mesh: Mesh
    poses: np.ndarray
    """(copies, 7)."""
    scales: np.ndarray
    """(copies, 3). Only `BALL` and `ROD` are scaled."""
    colours: np.ndarray
    """(copies, 3)."""
    opacity: float


def checked_layers(layers: Collection[str]) -> frozenset[str]:
    check_names([*layers], get_args(Layer), "layer")
    return frozenset(layers)


def _two_sided(mesh: Mesh) -> Mesh:
    """An open mesh is seen from behind too."""
    backs = mesh.faces[mesh.parts == 0, ::-1] + len(mesh.vertices)
    return Mesh(np.vstack([mesh.vertices] * 2), np.vstack([mesh.faces, backs])) if len(backs) else mesh


def _one(mesh: Mesh, pose: np.ndarray, colour: np.ndarray, opacity: float) -> Batch:
    return Batch(mesh, pose[None], np.ones((1, 3)), colour[None], opacity)


def _copies(mesh: Mesh, poses: np.ndarray, scales: np.ndarray | float, colours: np.ndarray) -> Batch:
    return Batch(mesh, poses, np.broadcast_to(scales, (len(poses), 3)), np.broadcast_to(colours, (len(poses), 3)), 1.0)


def _balls(points: np.ndarray, radius: float, colours: np.ndarray) -> Batch:
    return _copies(BALL, np.hstack([points, np.tile(IDENTITY[3:], (len(points), 1))]), radius, colours)


def _rods(ends: np.ndarray, radius: float, colours: np.ndarray) -> Batch:
    """`ends` is (rods, 2, 3)."""
    along = ends[:, 1] - ends[:, 0]
    x, y, z = (unit(along) * np.where(along[:, 2:] < 0, -1, 1)).T
    turns = unit(np.column_stack([1 + z, -y, x, 0 * z]))
    scales = np.column_stack([0 * z + radius, 0 * z + radius, np.linalg.norm(along, axis=1) / 2 + 1e-6])
    return _copies(ROD, np.hstack([ends.mean(axis=1), turns]), scales, colours)


@dataclass(frozen=True, eq=False)
class Drawing:
    take: Take
    skin: Skin
    place: int = 0
    """Among the results that share a scene. All but the first are tinted and faint."""

    @cached_property
    def bodies(self) -> np.ndarray:
        """(frames, bodies, 7)."""
        return self.take.result.robot.linkage.body_states(self.take.result.qpos)[..., :7]

    @cached_property
    def props(self) -> list[tuple[Mesh, np.ndarray, str]]:
        """The objects and the terrain, each with its poses and its colour."""
        result = self.take.result
        props = [(mesh, poses, palette.OBJECT) for mesh, poses in zip(result.object_meshes, result.object_tracks)]
        still = np.broadcast_to(IDENTITY, (len(result.qpos), 7))
        props += [(terrain, still, palette.TERRAIN)] if (terrain := result.terrain_mesh) else []
        return [(_two_sided(mesh), poses, colour) for mesh, poses, colour in props]

    @cached_property
    def meshes(self) -> list[Mesh]:
        """All that it may draw, but for balls and rods."""
        return [shell.mesh for shell in (*self.skin, *hull_skin(self.take.result.robot))] + [
            each[0] for each in self.props
        ]

    @cached_property
    def _interaction(self) -> InteractionMesh | None:
        """Hands are solved without one."""
        return None if isinstance(self.take.result, HandResult) else InteractionMesh(self.take.result)

    def _robot(self, frame: int, layers: Collection[str], faint: bool) -> Iterator[Batch]:
        blush, hulls = _BLUSH * (self.take.severity[frame] > 1), hull_skin(self.take.result.robot)
        if "collision" in layers:
            opacity = _FAINT if faint or self.skin is not hulls else 1.0
            yield from (
                _one(mesh, self.bodies[frame, body], rgb(palette.COLLISION), opacity) for body, mesh, _ in hulls
            )
        for body, mesh, colour in () if "collision" in layers and self.skin is hulls else self.skin:
            colour = rgb(palette.OVERLAID[self.place]) if self.place else colour
            colour = colour + blush * (rgb(palette.BAD) - colour)
            yield _one(mesh, self.bodies[frame, body], colour, _FAINT if faint or self.place else 1.0)

    def _human(self, frame: int) -> Iterator[Batch]:
        """A result has no keypoint on the head, which is drawn in line with the trunk."""
        result, colour = self.take.result, rgb(palette.HUMAN)
        if isinstance(result, HandResult):
            for hand in result.human_hands.values():
                yield _rods(hand[frame][BONES], _BONE * result.robot.height, colour)
                yield _balls(hand[frame], _JOINT * result.robot.height, colour)
            return
        points, size = dict(zip(result.keypoint_names, result.human_keypoints[frame])), result.robot.height
        if np.isfinite(result.human_keypoints[frame]).all():
            points["neck"] = (points["left_shoulder"] + points["right_shoulder"]) / 2
            points["head"] = points["neck"] + 0.12 * size * unit(points["neck"] - points["pelvis"])
            yield _rods(
                np.array([[points[end] for end in bone] for bone in dict.fromkeys(_BONES)]), _BONE * size, colour
            )
            yield _balls(result.human_keypoints[frame], _JOINT * size, colour)
            yield _balls(points["head"][None], _HEAD * size, colour)

    def _contacts(self, frame: int) -> Iterator[Batch]:
        result = self.take.result
        if isinstance(result, HandResult):
            places = result.contact_points[frame][result.touching[frame]]
            yield _balls(places, _CONTACT * result.robot.height, rgb(palette.GOOD))
        elif (contacts := result.contacts) is not None:
            touching, size = contacts.body[frame] > 0, result.robot.height
            points, normals = contacts.points[frame, touching], contacts.normals[frame, touching]
            colours = np.where(contacts.unreached[frame, touching, None], rgb(palette.BAD), rgb(palette.GOOD))
            yield _balls(points, _CONTACT * size, colours)
            yield _rods(np.stack([points, points + 0.1 * size * normals], axis=1), 0.6 * _BONE * size, colours)

    def _mesh(self, frame: int) -> Iterator[Batch]:
        if self._interaction is None:
            return
        edges, size = self._interaction.edges(frame), self.take.result.robot.height
        yield _rods(edges, _EDGE * size, rgb(palette.MESH))
        yield _balls(np.unique(edges.reshape(-1, 3), axis=0), _NODE * size, rgb(palette.MESH))

    def at(self, seconds: float, layers: Collection[str], faint: bool = False) -> list[Batch]:
        """`faint` lets what is inside the robot be seen."""
        frame = self.take.frame_at(seconds)
        batches = list(self._robot(frame, layers, faint))
        batches += [
            _one(mesh, poses[frame], rgb(colour), _FAINT if self.place else 1.0) for mesh, poses, colour in self.props
        ]
        for layer, draw in (("human", self._human), ("contacts", self._contacts), ("mesh", self._mesh)):
            batches += draw(frame) if layer in layers and not self.place else ()
        return batches


def drawings_of(shown: Dataset | list[Take], page: Sequence[Entry], skin_of: Wardrobe) -> list[Drawing]:
    """Of a page of a dataset, or of results that are overlaid."""
    if isinstance(shown, Dataset):
        return [Drawing(take, skin_of(take.result.robot)) for take in map(partial(Take.of_entry, shown), page)]
    return [Drawing(take, skin_of(take.result.robot), place) for place, take in enumerate(shown)]
