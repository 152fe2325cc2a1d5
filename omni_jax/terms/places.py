"""Keep a touch where the human's is on the surface, with the palm turned to it, and still while the human's is.

These are costs and not constraints: a smaller robot cannot always reach.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, Int

from omni_jax.geometry.vectors import total
from omni_jax.motion.skeletons import HANDS
from omni_jax.pytrees import AnyArray
from omni_jax.robot.parts import Parts
from omni_jax.terms.term import Cost, Frame, Term

_OUT_OF_REACH = 0.05
"""Metres beyond which a place pulls no harder, so that one that cannot be reached does not drag the whole body."""


class Places(NamedTuple):
    """Points of the scene, each in the frame of its body. A variant moves and stretches them with that body."""

    body: Int[AnyArray, "frames places"]
    point: Float[AnyArray, "frames places 3"]
    normal: Float[AnyArray, "frames places 3"]
    firm_depth: Float[AnyArray, "frames places"]
    """From 0 to 1: how well the point's height over the surface is known."""
    world_from_body: Float[AnyArray, "frames places 3 4"]
    a_frame_ago: Float[AnyArray, "frames places 3 4"]

    @staticmethod
    def of(body: np.ndarray, point: np.ndarray, normal: np.ndarray, firm_depth: np.ndarray | float = 1.0) -> Places:
        """On bodies that stand at the world's origin."""
        unmoved = np.broadcast_to(np.eye(3, 4), (*body.shape, 3, 4))
        return Places(body, point, normal, np.broadcast_to(firm_depth, body.shape), unmoved, unmoved)

    def on_path(self, body: int, world_from_body: Float[AnyArray, "frames 3 4"]) -> Places:
        xp = world_from_body.__array_namespace__()
        own, before = (self.body == body)[..., None, None], xp.concat([world_from_body[:1], world_from_body[:-1]])
        return self._replace(
            world_from_body=xp.where(own, world_from_body[:, None], self.world_from_body),
            a_frame_ago=xp.where(own, before[:, None], self.a_frame_ago),
        )

    def stretched(self, body: int, stretch: Float[AnyArray, "3 3"]) -> Places:
        xp, own = stretch.__array_namespace__(), (self.body == body)[..., None]
        normal = self.normal @ xp.cross(xp.roll(stretch, -1, axis=0), xp.roll(stretch, -2, axis=0)).T  # the cofactors
        normal /= xp.linalg.norm(normal, axis=-1, keepdims=True) + 1e-20
        return self._replace(
            point=xp.where(own, self.point @ stretch.T, self.point), normal=xp.where(own, normal, self.normal)
        )


def dots(a: AnyArray, b: AnyArray) -> Array:
    """Over the three entries of `b`'s last axis. Written out, because XLA is slow at tiny sums and products."""
    return total(jnp.multiply(a[..., i], b[..., i]) for i in range(3))


def rotated(matrices: AnyArray, vectors: AnyArray) -> Array:
    return dots(matrices, vectors[..., None, :])


def _local(world_from_body: AnyArray, points: Array) -> Array:
    return rotated(world_from_body[..., :3].mT, points - world_from_body[..., 3])


def _from_places(frame: Frame, places: Places, params: None) -> Array:
    error = _local(places.world_from_body, frame.positions) - places.point
    error -= places.normal * ((1 - places.firm_depth) * dots(error, places.normal))[:, None]
    return error.ravel()


def contact_place(parts: Parts, places: Places, share: np.ndarray) -> Term:
    role = Cost(1.0, _OUT_OF_REACH, vector=3)
    return Term("contact place", _from_places, role, sites=parts.sites, data=places, active=share.repeat(3, 1))


def _palm_turns(frame: Frame, places: Places, palm_normals: Array) -> Array:
    outward = rotated(places.world_from_body[HANDS], places.normal[HANDS])
    return (rotated(frame.rotations, palm_normals) + outward * jnp.any(palm_normals, axis=1, keepdims=True)).ravel()


def palm_facing(parts: Parts, places: Places, share: np.ndarray) -> Term:
    normals, active = np.array([palm.normal for palm in parts.palms]), share.repeat(3, axis=1)
    return Term(
        "palm facing", _palm_turns, Cost(1.0), sites=parts.sites[HANDS], data=places, params=normals, active=active
    )


def _palm_speeds(before: Frame, now: Frame, places: Places, fps: Array) -> Array:
    steps = _local(places.world_from_body[HANDS], now.positions) - _local(places.a_frame_ago[HANDS], before.positions)
    return fps * steps.ravel()


def hand_slip(parts: Parts, places: Places, share: np.ndarray, fps: float) -> Term:
    active = share.repeat(3, axis=1)
    return Term("hand slip", _palm_speeds, Cost(1.0), 2, parts.sites[HANDS], places, params=fps, active=active)
