"""A robot's collision shapes, cut into small convex patches.

Each patch has one contact with each obstacle, so a sole can rest on several points and a contact's multiplier has
a fixed place however the contact moves. Together a link's patches are its hulls' exact surface.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from omni_jax.pytrees import AnyArray, pytree, static

import os
PATCH_VERTICES = int(os.environ.get("V",64))
PACK = 4
"""Patches come in packs that share a link, so that summing over a link's contacts starts with a plain reduction."""
_LONGEST = float(os.environ.get("L",0.08))
_WIDEST = float(os.environ.get("W",0.08))
"""Metres between the face centres of one patch."""


class Shape(NamedTuple):
    """A convex hull, grown by a radius. A sphere is one vertex and a capsule two; they have no faces."""

    link: int
    vertices: np.ndarray
    """In the link's frame."""
    faces: np.ndarray
    radius: float


@pytree
class Patches:
    links: tuple[int, ...] = static()
    """Each pack's link."""
    vertices: Float[AnyArray, "3 PACK packs PATCH_VERTICES"]
    """In the link's frame. A patch with fewer repeats some."""
    radii: Float[AnyArray, "PACK packs"]
    inward: Float[AnyArray, "3 PACK packs"]
    """The mean direction from the patch into its shape; zero for a whole sphere or capsule."""
    reach: Float[AnyArray, " packs"]
    """The distance from the link's origin to the pack's furthest vertex."""


def _without_slivers(shape: Shape) -> Shape:
    """Halve long edges. A hull's faces can run the whole length of a limb, and a patch has to be compact."""
    vertices, faces, done = shape.vertices, shape.faces, []
    while len(faces):
        lengths = np.square(vertices[faces] - vertices[faces[:, [1, 2, 0]]]).sum(axis=2)
        long = lengths.max(axis=1) > _LONGEST**2
        done.append(faces[~long])
        a, b, c = np.take_along_axis(faces[long], (lengths[long].argmax(axis=1)[:, None] + [0, 1, 2]) % 3, axis=1).T
        _, first, middle = np.unique(np.minimum(a, b) * len(vertices) + np.maximum(a, b), True, True)
        middle += len(vertices)
        vertices = np.vstack([vertices, (vertices[a[first]] + vertices[b[first]]) / 2])
        faces = np.hstack([[a, middle, c], [middle, b, c]]).T
    return shape._replace(vertices=vertices, faces=np.vstack(done))


def _split(shape: Shape) -> list[tuple[np.ndarray, np.ndarray]]:
    """Halve the faces along their widest direction until each group is small: its vertices and inward direction."""
    if not len(shape.faces):
        return [(shape.vertices, np.zeros(3))]
    shape = _without_slivers(shape)
    a, b, c = shape.vertices[shape.faces].transpose(1, 0, 2)
    centres, inward = (a + b + c) / 3, np.cross(b - a, c - a)
    inward *= np.sign((inward * (centres.mean(axis=0) - centres)).sum(axis=1, keepdims=True))
    groups, waiting = [], [np.arange(len(centres))]
    while waiting:
        faces = waiting.pop()
        used = np.flatnonzero(np.bincount(shape.faces[faces].ravel()))
        width = np.ptp(centres[faces], axis=0)
        along = centres[faces, width.argmax()]
        if width.max() > _WIDEST:
            low = along < along.min() + width.max() / 2
            waiting += [faces[low], faces[~low]]
        elif len(used) > PATCH_VERTICES or len(faces) == len(centres):
            pieces = max(2, round(len(used) / (0.7 * PATCH_VERTICES)))  # a cut's vertices count on both sides
            waiting += np.split(faces[along.argsort()], [len(faces) * (pieces // 2) // pieces])
        else:
            direction = inward[faces].sum(axis=0)
            groups.append((shape.vertices[used], direction / (np.linalg.norm(direction) + 1e-20)))
    return groups


def cut_into_patches(shapes: Iterable[Shape]) -> Patches:
    by_link = defaultdict(list)
    for shape in shapes:
        for points, inward in _split(shape):
            by_link[shape.link].append((points[np.arange(PATCH_VERTICES) % len(points)], shape.radius, inward))
    links, patches = [], []
    for link, own in sorted(by_link.items()):
        packs = -(-len(own) // PACK)
        links += [link] * packs
        patches += [own[i % len(own)] for i in range(packs * PACK)]
    vertices, radii, inward = (np.reshape(column, (len(links), PACK, -1)) for column in zip(*patches))
    vertices = vertices.reshape(len(links), PACK, PATCH_VERTICES, 3).transpose(3, 1, 0, 2)
    return Patches(tuple(links), vertices, radii[..., 0].T, inward.T, np.linalg.norm(vertices, axis=0).max(axis=(0, 2)))
