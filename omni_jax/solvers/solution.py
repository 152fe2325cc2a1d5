"""What a solver returns."""

from jax import Array
from jaxtyping import Bool, Float

from omni_jax.pytrees import pytree


@pytree
class Solution:
    trajectory: Float[Array, "frames 7+joints"]
    """Padding included."""
    misses: dict[str, Float[Array, " frames"]]
    """For each constraint, by how much each frame misses it, in the constraint's unit."""
    cost: Float[Array, ""]
    """The costs, averaged over the frames."""
    feasible: Bool[Array, ""]
    """Every miss is within its constraint's tolerance."""
    converged: Bool[Array, ""]
    iterations: Array
