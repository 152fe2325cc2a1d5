"""A hand touches a mesh while the human's does. The interaction mesh alone leaves it centimetres away."""

import numpy as np
from scipy.ndimage import distance_transform_edt

from omni_jax.scene.contacts import Contacts
from omni_jax.terms.term import ContactTerm, Cost, Proximity

_FADE = 0.04
"""Seconds in which the weight falls by a factor e outside a phase, so that the hand does not jump to the surface."""


def _nearest(proximity: Proximity, choice: tuple[tuple[int, ...], int]) -> tuple[tuple[int, ...], Contacts]:
    links, obstacle = choice
    return links, proximity.closest(links, (obstacle,), lambda each: each.distance)


def touch_name(body: str) -> str:
    return f"{body} touch"


def touch(
    name: str, hands: tuple[int, ...], obstacle: int, touching: np.ndarray, fps: float, weight: float
) -> ContactTerm:
    """A cost and not a constraint: a smaller robot cannot always reach. `touching` is (frames, hands)."""
    away = (
        np.stack([distance_transform_edt(~flags) if flags.any() else flags + np.inf for flags in touching.T], 1) / fps
    )
    active = np.where(away < 6 * _FADE, np.exp(-away / _FADE), 0)
    return ContactTerm(touch_name(name), _nearest, Cost(weight), (hands, obstacle), active)
