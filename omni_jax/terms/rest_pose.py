"""Draw the joints toward a rest pose. It decides the joints that no keypoint does."""

from jax import Array

from omni_jax.pytrees import AnyArray
from omni_jax.terms.term import Cost, Frame, Rows, Sparsity, Term


def _from_rest(frame: Frame, data: None, rest: Array) -> Array:
    return frame.joints - rest


def rest_pose(rest: AnyArray, weight: Rows) -> Term:
    return Term("rest pose", _from_rest, Cost(weight), params=rest, sparsity=Sparsity.PER_JOINT)
