"""The kinematic tree as arrays, and points fixed to its links.

Link 0 is the floating base and link `j + 1` is what moving joint `j` moves. Other bodies are part of a link.
A configuration changes along `6 + joints` directions: the base's shift and turn in the world, then the joints.
"""

import numpy as np
from jaxtyping import Float

from omni_jax.pytrees import AnyArray, pytree, static

BASE_DOFS = 6


@pytree
class Tree:
    parents: tuple[int, ...] = static()
    """Each link's parent; the base is its own."""
    parent_from_link: Float[AnyArray, "joints 3 4"]
    """With the joint at zero. A link's origin is on its joint's axis."""
    turn_axes: Float[AnyArray, "joints 3"]
    """A hinge's axis in its link's frame; zero for a slide."""
    slide_axes: Float[AnyArray, "joints 3"]
    """A slide's axis in its link's frame; zero for a hinge."""
    fixed: bool = static(default=False)
    """The base's directions move nothing, so it stays where it starts. It can then carry several robots."""

    @property
    def dofs(self) -> int:
        return BASE_DOFS + len(self.parents) - 1

    @property
    def dof_links(self) -> np.ndarray:
        """The topmost link that each direction moves."""
        return np.r_[np.zeros(BASE_DOFS, int), 1 : len(self.parents)]

    @property
    def moves(self) -> np.ndarray:
        """(dofs, links): whether a direction moves a link."""
        above = np.eye(len(self.parents), dtype=bool)
        for link, parent in enumerate(self.parents):
            above[:, link] |= above[:, parent]
        return above[self.dof_links]

    def fork(self, links: tuple[int, ...]) -> int:
        """The lowest link that is above all of these."""
        return int(self.dof_links[self.moves[:, links].all(axis=1)].max())


@pytree
class Sites:
    """Points fixed to links."""

    links: tuple[int, ...] = static()
    offsets: Float[AnyArray, "sites 3"]
    """In each link's frame, in metres."""

    def __getitem__(self, part: slice) -> Sites:
        return Sites(self.links[part], self.offsets[part])

    @staticmethod
    def join(parts: list[Sites]) -> Sites:
        return Sites(sum((part.links for part in parts), ()), np.concatenate([part.offsets for part in parts]))


BASE = Sites((0,), np.zeros((1, 3)))
