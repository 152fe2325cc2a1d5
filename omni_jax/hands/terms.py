"""The costs that are particular to hands. Their targets are in the world, and each has a weight for each frame."""

import jax
import numpy as np
from jax import Array

from omni_jax.geometry.vectors import argmin, pick, stage
from omni_jax.robot.patches import PACK
from omni_jax.robot.tree import Sites
from omni_jax.scene.contacts import Contacts, Links
from omni_jax.terms.places import rotated
from omni_jax.terms.term import ContactTerm, Cost, Frame, Proximity, Sparsity, Term

WRAP = "wrap"


def _from_targets(frame: Frame, targets: Array, params: None) -> Array:
    return (frame.positions - targets).ravel()


def at_points(name: str, sites: Sites, targets: np.ndarray, weights: np.ndarray, out_of_reach: float) -> Term:
    role = Cost(1.0, out_of_reach, vector=3)
    return Term(name, _from_targets, role, sites=sites, data=targets, active=weights.repeat(3, axis=1))


def _pad_turns(frame: Frame, outward: Array, normals: Array) -> Array:
    return (rotated(frame.rotations, normals) + outward).ravel()


def pads_facing(pads: Sites, normals: np.ndarray, outward: np.ndarray, weights: np.ndarray) -> Term:
    """Each pad's normal is against the surface's."""
    active = weights.repeat(3, axis=1)
    return Term("pad facing", _pad_turns, Cost(1.0), sites=pads, data=outward, params=normals, active=active)


def _from_posture(frame: Frame, posture: Array, params: None) -> Array:
    return frame.joints - posture


def near_posture(posture: np.ndarray, weights: np.ndarray) -> Term:
    return Term("posture", _from_posture, Cost(1.0), data=posture, active=weights, sparsity=Sparsity.PER_JOINT)


def _nearest_of_links(proximity: Proximity, links: tuple[int, ...], data: None) -> tuple[Links, Contacts]:
    own = [np.flatnonzero(np.array(proximity.links) == link) for link in links]
    packs = np.array([np.resize(each, max(map(len, own))) for each in own]).T
    options = stage(
        jax.tree.map(lambda part: part[:, packs].reshape(PACK * len(packs), len(links), -1), proximity.contacts[1])
    )
    return links, jax.tree.map(lambda part: part[None], pick(options, argmin(options.distance, 0)))


def wrap(links: tuple[int, ...], weights: np.ndarray) -> ContactTerm:
    """Each link is drawn to the object's surface, wherever that is nearest. So a finger closes around a handle."""
    return ContactTerm(WRAP, _nearest_of_links, Cost(1.0), links, active=weights)
