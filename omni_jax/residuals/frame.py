"""What a user's function sees of one frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from omni_jax.errors import InputError
from omni_jax.motion.skeletons import KEYPOINTS
from omni_jax.robot.robot import Robot, matching_joints
from omni_jax.robot.tree import Sites
from omni_jax.tables import check_names
from omni_jax.terms.places import rotated

_FIRST, _SECOND = np.transpose([*permutations(range(8), 2)])


@dataclass(frozen=True)
class Frame:
    """All is in the result's world, in metres, radians and seconds. Pairs are left, then right."""

    robot: Robot
    fps: Array
    _origin: Array
    """Of the solver's world."""
    _joints: Array
    _links: Mapping[int, tuple[Array, Array]]
    """Each link's origin and rotation."""
    _clip: Mapping[str, Any]

    def _points(self, sites: Sites) -> Array:
        origins, rotations = map(jnp.stack, zip(*(self._links[link] for link in sites.links)))
        return self._origin + origins + rotated(rotations, sites.offsets)

    def _body(self, name: str) -> tuple[int, np.ndarray]:
        """Its link and its `link_from_body`. A body's name comes before a keypoint's."""
        linkage = self.robot.linkage
        known = {
            key: (site.links[0], np.c_[np.eye(3), site.offsets[0]]) for key, site in self.robot.keypoints.items()
        } | {linkage.model.body(body).name: placed for body, placed in linkage.bodies.items()}
        check_names([name], [*known], "link")
        return known[name]

    def keypoint(self, name: str) -> Float[Array, "3"]:
        """The robot's point that matches `human(name)`."""
        check_names([name], KEYPOINTS, "keypoint")
        return self._points(self.robot.keypoints[name])[0]

    def position(self, link: str, offset: Sequence[float] | Array = (0, 0, 0)) -> Float[Array, "3"]:
        """Of a point in the frame of one of the model's bodies, or of a keypoint."""
        number, link_from_body = self._body(link)
        origin, rotation = self._links[number]
        return self._origin + origin + rotated(rotation, link_from_body[:3] @ jnp.append(jnp.asarray(offset), 1))

    def rotation(self, link: str) -> Float[Array, "3 3"]:
        """`world_from_link`: its columns are the link's axes."""
        number, link_from_body = self._body(link)
        return self._links[number][1] @ link_from_body[:3, :3]

    @property
    def base(self) -> tuple[Float[Array, "3"], Float[Array, "3 3"]]:
        """The position and the rotation of the model's root."""
        return self._origin + self._links[0][0], self._links[0][1]

    def joints(self, *patterns: str) -> Float[Array, " joints"]:
        """In the model's order: all, or those that match a name or a pattern such as `*_knee_*`."""
        whole = jnp.asarray(self.robot.rest_pose, self._joints.dtype).at[self.robot.linkage.moving].set(self._joints)
        return whole[matching_joints(self.robot, patterns or ("*",))]

    @property
    def centre_of_mass(self) -> Float[Array, "3"]:
        """The robot's own, without what it carries."""
        linkage = self.robot.linkage
        moments = np.zeros((len(linkage.tree.parents), 4))
        for body, (link, link_from_body) in linkage.bodies.items():
            moments[link] += linkage.model.body_mass[body] * link_from_body @ np.r_[linkage.model.body_ipos[body], 1]
        links = np.flatnonzero(moments[:, 3])
        moments = moments[links]
        centres = self._points(Sites(tuple(links.tolist()), moments[:, :3] / moments[:, 3:]))
        return jnp.dot(moments[:, 3] / moments[:, 3].sum(), centres)

    @property
    def soles(self) -> Float[Array, "2 4 3"]:
        """The corners of each underside: the toe's left and right, then the heel's."""
        return self._points(self.robot.undersides).reshape(2, 4, 3)

    def inside_support(self, point: Float[Array, "3"]) -> Float[Array, "56"]:
        """How far a point is inside the planted soles' outline, seen from above. The least value is its distance.

        There is one for the direction square to each two corners, so those of the outline's edges are among them.
        With no foot planted, all are 1.
        """
        x, y, _ = (self.soles - point).reshape(8, 3).T
        across, along = y[_FIRST] - y[_SECOND], x[_SECOND] - x[_FIRST]
        reach = (across[:, None] * x + along[:, None] * y) / jnp.sqrt(across**2 + along**2 + 1e-12)[:, None]
        # The derivative of `max` looks for the entry that equals it, and finds none if XLA rounds the two differently.
        furthest = jnp.where(self.planted.repeat(4) > 0, reach, -jnp.inf).argmax(axis=1)
        return jnp.where(self.planted.any(), reach[np.arange(len(reach)), furthest], 1)

    def human(self, name: str) -> Float[Array, "3"]:
        """A keypoint of the human, scaled to the robot."""
        check_names([name], KEYPOINTS, "keypoint")
        return self._origin + self._clip["human"][KEYPOINTS.index(name)]

    @property
    def planted(self) -> Float[Array, "2"]:
        """1 for a foot that the human has planted, and else 0."""
        return self._clip["planted"]

    @property
    def flat(self) -> Float[Array, "2"]:
        """From 0 to 1: whether the human's whole sole is down."""
        return self._clip["flat"]

    @property
    def touching(self) -> Float[Array, "7"]:
        """1 where the human's hands, feet, knees and seat touch anything."""
        return self._clip["touching"]

    @property
    def support(self) -> tuple[Float[Array, "2 3"], Float[Array, "2 3"]]:
        """A point and the normal of the surface under each planted foot."""
        places = self._clip["support"]
        poses = places.world_from_body
        return self._origin + rotated(poses, places.point) + poses[..., 3], rotated(poses, places.normal)

    @property
    def object(self) -> tuple[Float[Array, "3"], Float[Array, "3 3"]]:
        """The position and the rotation of the first object's mesh."""
        if (places := self._clip["object"]) is None:
            raise InputError("it asks for the object, and the clip has none")
        pose = places.world_from_body[0]
        return self._origin + rotated(pose, places.point[0]) + pose[:, 3], pose[:, :3]

    @property
    def time(self) -> Float[Array, ""]:
        return self._clip["time"]

    @property
    def data(self) -> Any:
        """This frame's entry of the term's own `data`."""
        return self._clip["data"]
