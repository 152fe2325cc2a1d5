"""A robot's collision shapes, cut into small convex patches.

Each patch has one contact with each obstacle, so a sole can rest on several points and a contact's multiplier has
a fixed place however the contact moves. Together a link's patches are its hulls' exact surface.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from omni_jax.geometry.poses import unit
from omni_jax.pytrees import AnyArray, pytree, static

VERTICES = 64
PACK = 4
"""Patches come in packs that share a link, so that summing over a link's contacts starts with a plain reduction."""
_WIDEST, _WIDEST_ON_HAND = 0.1, 0.06
"""Metres: the longest edge of a patch, and the widest spread of its faces."""
_ABSENT = -100.0
"""The radius of a patch that only fills a pack: it is then far from everything."""
_SNUG = 0.85
_FACES, _WALLS, _BACK = 39, 8, 0.015


class Shape(NamedTuple):
    """A convex hull, grown by a radius. A sphere is one vertex and a capsule two; they have no faces."""

    link: int
    vertices: np.ndarray
    """In the link's frame."""
    faces: np.ndarray
    radius: float


@pytree
class Patches:
    """All is in the links' frames."""

    links: tuple[int, ...] = static()
    """Each pack's link."""
    vertices: Float[AnyArray, "3 PACK packs VERTICES"]
    """A patch with fewer repeats some."""
    radii: Float[AnyArray, "PACK packs"]
    inward: Float[AnyArray, "3 PACK packs"]
    """The mean direction from the patch into its shape; zero for a whole sphere or capsule."""
    planes: Float[AnyArray, "4 PACK packs planes"]
    """Outward normals and offsets that roughly enclose the layer just under the patch."""
    spheres: Float[AnyArray, "4 packs"]
    """The centre and radius of a sphere around each pack's vertices."""
    cores: Float[AnyArray, "7 PACK packs"]
    """A capsule that fills the shape behind each patch: the start of its axis, the way to the end, and the radius."""


class _Patch(NamedTuple):
    vertices: np.ndarray
    radius: float
    outward: np.ndarray
    """The normals of its largest faces."""
    mean_outward: np.ndarray
    core: np.ndarray


def _without_slivers(shape: Shape, widest: float) -> Shape:
    """Halve long edges. A hull's faces can run the whole length of a limb, and a patch has to be compact."""
    vertices, faces, done = shape.vertices, shape.faces, []
    while len(faces):
        lengths = np.square(vertices[faces] - vertices[faces[:, [1, 2, 0]]]).sum(axis=2)
        long = lengths.max(axis=1) > widest**2
        done.append(faces[~long])
        a, b, c = np.take_along_axis(faces[long], (lengths[long].argmax(axis=1)[:, None] + [0, 1, 2]) % 3, axis=1).T
        edges = np.minimum(a, b) * len(vertices) + np.maximum(a, b)
        _, first, middle = np.unique(edges, return_index=True, return_inverse=True)
        middle += len(vertices)
        vertices = np.vstack([vertices, (vertices[a[first]] + vertices[b[first]]) / 2])
        faces = np.hstack([[a, middle, c], [middle, b, c]]).T
    return shape._replace(vertices=vertices, faces=np.vstack(done))


def _repeated(rows: np.ndarray, count: int) -> np.ndarray:
    return rows.take(np.arange(count), axis=0, mode="wrap")


def _core(
    start: np.ndarray, inward: np.ndarray, along: np.ndarray, normals: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """Go inward for as long as that gains room, then see how far a slightly smaller ball can move along the shape."""
    steps = np.linspace(0, 0.12, 25)
    room = offsets - (start + steps[:, None] * inward) @ normals.T
    best = (room.min(axis=1) - steps / 3).argmax()
    radius = _SNUG * room[best].min()
    closing = normals @ along / np.maximum(room[best] - radius, 1e-9)
    back, forth = 1 / min(closing.min(), -1 / _WIDEST), 1 / max(closing.max(), 1 / _WIDEST)
    return np.r_[start + steps[best] * inward + back * along, (forth - back) * along, radius]


def _split(shape: Shape, widest: float) -> Iterator[_Patch]:
    """Halve the faces along their widest direction until each group is small."""
    if not len(shape.faces):
        core = np.r_[shape.vertices[0], shape.vertices[-1] - shape.vertices[0], 0]
        yield _Patch(_repeated(shape.vertices, VERTICES), shape.radius, np.zeros((_FACES, 3)), np.zeros(3), core)
        return
    shape = _without_slivers(shape, widest)
    a, b, c = shape.vertices[shape.faces].transpose(1, 0, 2)
    centres, outward = (a + b + c) / 3, np.cross(b - a, c - a)
    outward *= np.sign((outward * (centres - centres.mean(axis=0))).sum(axis=1, keepdims=True))
    normals = unit(outward[np.square(outward).sum(axis=1) > 1e-18])
    offsets = (normals @ shape.vertices.T).max(axis=1)
    longest = np.linalg.eigh(np.cov(shape.vertices.T))[1][:, -1]
    waiting = [np.square(outward).sum(axis=1).argsort()[::-1]]  # largest first, and the splits keep that order
    while waiting:
        faces = waiting.pop()
        used, own = np.bincount(shape.faces[faces].ravel()).nonzero()[0], centres[faces]
        least, most = own.min(axis=0), own.max(axis=0)
        axis = (most - least).argmax()
        if most[axis] - least[axis] > widest or len(faces) == len(centres):
            low = own[:, axis] < (least[axis] + most[axis]) / 2
        elif len(used) > VERTICES:
            pieces = max(2, round(len(used) / (0.7 * VERTICES)))  # a cut's vertices count on both sides
            low = own[:, axis].argsort().argsort() < len(faces) * (pieces // 2) // pieces
        else:
            vertices = shape.vertices[_repeated(used, VERTICES)]
            mean_outward = outward[faces].sum(axis=0)
            core = _core(own.mean(axis=0), -unit(mean_outward), longest, normals, offsets)
            yield _Patch(vertices, 0.0, outward[_repeated(faces, _FACES)], mean_outward, core)
            continue
        waiting += [faces[low], faces[~low]]


def _planes(vertices: np.ndarray, outward: np.ndarray, inward: np.ndarray) -> np.ndarray:
    """(patches, planes, 4): the faces, a ring of walls around them, and a back."""
    side = unit(np.cross(inward, np.eye(3)[np.abs(inward).argmin(axis=1)]))
    angles = np.linspace(0, 2 * np.pi, _WALLS, endpoint=False)[:, None]
    walls = side[:, None] * np.cos(angles) + np.cross(inward, side)[:, None] * np.sin(angles)
    normals = np.concatenate([unit(outward), walls, inward[:, None]], axis=1)
    offsets = (vertices @ normals.swapaxes(1, 2)).max(axis=1)
    offsets[:, -1] += _BACK
    return np.concatenate([normals, offsets[..., None]], axis=2)


def cut_into_patches(shapes: Iterable[Shape], hands: tuple[int, ...] = (), size: float = 1.0) -> Patches:
    """The links in `hands` get smaller patches: they reach into corners, and touch several things at once.

    All are `size` times as wide as usual.
    """
    by_link: dict[int, list[_Patch]] = defaultdict(list)
    for shape in shapes:
        by_link[shape.link] += _split(shape, size * (_WIDEST_ON_HAND if shape.link in hands else _WIDEST))
    links, patches = [], []
    for link, own in sorted(by_link.items()):
        packs = -(-len(own) // PACK)
        links += [link] * packs
        patches += own + [own[0]._replace(radius=_ABSENT)] * (packs * PACK - len(own))
    vertices, radii, outward, mean_outward, cores = map(np.array, zip(*patches))
    inward = -unit(mean_outward)

    def packed(array: np.ndarray) -> np.ndarray:
        return np.moveaxis(array.reshape(len(links), PACK, *array.shape[1:]).swapaxes(0, 1), -1, 0)

    in_pack = vertices.reshape(len(links), -1, 3)
    centres = (in_pack.min(axis=1) + in_pack.max(axis=1)) / 2
    spheres = np.vstack([centres.T, np.linalg.norm(in_pack - centres[:, None], axis=2).max(axis=1)])
    planes = packed(_planes(vertices, outward, inward))
    return Patches(
        tuple(links), packed(vertices), packed(radii[:, None])[0], packed(inward), planes, spheres, packed(cores)
    )
