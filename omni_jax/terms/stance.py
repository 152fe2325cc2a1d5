"""A planted foot rests on its support and does not creep, yet may roll from heel to toe and pivot."""

import numpy as np
from jax import Array

from omni_jax.robot.robot import Foot
from omni_jax.robot.tree import Sites
from omni_jax.scene.contacts import Contacts
from omni_jax.terms.non_penetration import STIFFNESS, STRENGTH, TOLERANCE
from omni_jax.terms.term import Constraint, ContactTerm, Cost, Frame, Proximity, Term

_DRIFT, _HOVER = 1e-3, 1e-3
_WALL = 0.05
"""A wall counts as this many metres further from a foot than a floor does."""
_UNDERSIDE = 0.03
"""Metres over a foot's lowest point. Higher up all counts as wall, or a foot that hangs over a ledge would be drawn
to its top and its side in turn."""


def _pivot_steps(before: Frame, now: Frame, data: None, params: None) -> Array:
    return (now.positions - before.positions)[:, :2].ravel()


def no_sliding(feet: tuple[Foot, ...], toes: np.ndarray, heels: np.ndarray, fps: float) -> Term:
    """The middle of the toe, or of the heel while only that is down, keeps its place from each frame to the next.

    As an equality, this ties a whole phase to one place, and leaves the choice of that place to the solver.
    """
    ends = [foot.toe for foot in feet] + [foot.heel for foot in feet]
    pivots = Sites(tuple(end.links[0] for end in ends), np.array([end.offsets.mean(axis=0) for end in ends]))
    on_toe = toes & np.roll(toes, 1, axis=0)
    on_heel = (toes | heels) & np.roll(toes | heels, 1, axis=0) & ~on_toe
    role = Constraint(_DRIFT, stiffness=1e6 * fps / 30, strength=1e4, unit="m", accumulates=True)
    active = np.repeat(np.hstack([on_toe, on_heel]), 2, axis=1).astype(float)
    return Term("foot sliding", _pivot_steps, role, span=2, sites=pivots, active=active)


def _support_rank(contacts: Contacts) -> Array:
    underneath = contacts.point.z < contacts.point.z.min(axis=0) + _UNDERSIDE
    level = contacts.normal.z**3  # an edge's slanted normal counts for little
    return contacts.distance + _WALL * (1 - level * underneath)


def _lowest(proximity: Proximity, choice: tuple[tuple[int, ...], tuple[int, ...]]) -> tuple[tuple[int, ...], Contacts]:
    links, supports = choice
    return links, proximity.closest(links, supports, _support_rank)


def on_support(feet: tuple[Foot, ...], planted: np.ndarray, supports: tuple[int, ...]) -> ContactTerm:
    """Some part of a planted foot touches one of the obstacles numbered in `supports`."""
    role = Constraint(TOLERANCE, STIFFNESS, STRENGTH / 2, "m", upper=_HOVER)
    return ContactTerm(
        "foot hovering", _lowest, role, (tuple(foot.link for foot in feet), supports), planted.astype(float)
    )


def _tilts(frame: Frame, data: None, widths: Array) -> Array:
    heights = frame.positions[:, 2].reshape(-1, 2)
    return (heights[:, 0] - heights[:, 1]) / widths


def level_soles(feet: tuple[Foot, ...], planted: np.ndarray, weight: float) -> Term:
    """No keypoint decides a foot's sideways tilt, and a foot left to itself stands on one edge."""
    widths = np.array([np.linalg.norm(foot.toe.offsets[0] - foot.toe.offsets[1]) for foot in feet])
    corners = Sites.join([foot.toe for foot in feet])
    return Term("level soles", _tilts, Cost(weight), sites=corners, params=widths, active=planted.astype(float))
