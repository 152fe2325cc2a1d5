"""The two kinds of term, and the roles that a term can have.

A `Term` is a function of one to three consecutive frames that returns a vector; its derivatives come from autodiff.
A `ContactTerm` returns contacts, whose distances are its values. Either is a `Cost` or a `Constraint`.
"""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from omni_jax.geometry.vectors import argmin, pick, stage
from omni_jax.pytrees import AnyArray, pytree, static
from omni_jax.robot.tree import BASE, Sites
from omni_jax.scene.contacts import Contacts, Links, Movers

Rows = AnyArray | float
"""One number for all of a term's values, or one for each."""


@pytree
class Cost:
    """Adds `weight × value²`, summed over a term's values and averaged over time."""

    weight: Rows


@pytree
class Constraint:
    """Keeps `lower ≤ value ≤ upper`. With one bound it is a plain inequality, and with none it keeps `value = 0`."""

    tolerance: float
    """The constraint holds where it is missed by no more than this."""
    stiffness: float
    """The penalty weight that the solver works up to: far above the costs that pull on the same motion."""
    strength: float
    """The largest force that one value exerts. Where constraints conflict, the weaker gives way."""
    unit: str = static()
    lower: Rows | None = None
    upper: Rows | None = None
    accumulates: bool = static(default=False)
    """Judge the running sum of the misses over each stretch of active frames, as for a drift."""


class Frame(NamedTuple):
    """What a term sees of one frame: the world poses of its sites, and the joints."""

    positions: Float[Array, "sites 3"]
    rotations: Float[Array, "sites 3 3"]
    """`world_from_link` of each site's link."""
    joints: Float[Array, " joints"]


class Sparsity(enum.Enum):
    """A promise about a term that saves the solver work. It never changes the answer."""

    DENSE = enum.auto()
    BASE = enum.auto()
    """The values depend on the base's pose alone."""
    PER_JOINT = enum.auto()
    """Value `j` depends on joint `j` alone."""


@pytree
class Term:
    name: str = static()
    function: Callable[..., Array] = static()
    """`function(*frames, data, params)`, with the frames in order of time. Define it at module level: it is part of
    the compiled program's identity."""
    role: Cost | Constraint
    span: int = static(default=1)
    """How many frames it sees. It is applied at each frame that has enough before it."""
    sites: Sites = BASE
    data: Any = None
    """A pytree with a leading axis of frames. The function gets the entry of the last frame that it sees."""
    params: Any = None
    """A pytree that is the same in every frame."""
    active: Float[AnyArray, "frames #values"] | None = None
    """From 0 to 1: scales a cost's weight, and switches a constraint on where it is above 0."""
    sparsity: Sparsity = static(default=Sparsity.DENSE)
    leading: int | None = static(default=None)
    """It applies to only so many first frames, and costs nothing in the rest. `data` and `active` are as short."""


class Proximity(NamedTuple):
    """Every patch's contact with each obstacle, for contact terms to choose from."""

    links: tuple[int, ...]
    """The link of each pack of patches."""
    contacts: tuple[Contacts, ...]
    """With the ground, then with each of the problem's meshes. Arrays are (PACK, packs, frames)."""
    own: tuple[Movers, Contacts] | None
    """The robot's closest contacts with itself."""

    def closest(
        self, links: tuple[int, ...], obstacles: tuple[int, ...], rank: Callable[[Contacts], Array]
    ) -> Contacts:
        """For each link, the one contact with these obstacles that ranks lowest, shaped (1, links, frames)."""

        def best_of(link: int) -> Contacts:
            own = slice(self.links.index(link), self.links.index(link) + self.links.count(link))
            options = jax.tree.map(
                lambda *parts: jnp.concatenate([part[:, own].reshape(-1, part.shape[-1]) for part in parts]),
                *(self.contacts[obstacle] for obstacle in obstacles),
            )
            return pick(options, stage(argmin(rank(options), 0)))

        return stage(jax.tree.map(lambda *parts: jnp.stack(parts)[None], *map(best_of, links)))


@pytree
class ContactTerm:
    name: str = static()
    function: Callable[[Proximity, Any], tuple[Links, Contacts]] = static()
    """`function(proximity, choice)` returns links, and contacts shaped (per link, links, frames)."""
    role: Cost | Constraint
    choice: Any = static(default=None)
    """Anything hashable that tells the function which links and obstacles are meant."""
    active: Float[AnyArray, "frames #links"] | None = None


AnyTerm = Term | ContactTerm
