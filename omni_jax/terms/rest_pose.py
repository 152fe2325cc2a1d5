"""Draw the joints toward a rest pose. It decides the joints that no keypoint does."""

from jax import Array

from omni_jax.pytrees import AnyArray
from omni_jax.terms.term import Cost, Frame, Rows, Sparsity, Term

STANDING = "standing"


def _from_rest(frame: Frame, data: None, rest: Array) -> Array:
    return frame.joints - rest


def standing(rest: AnyArray, firmness: AnyArray) -> Term:
    """Far above the other costs in the frames where `firmness` is 1."""
    return Term(STANDING, _from_rest, Cost(100.0), params=rest, active=firmness[:, None], sparsity=Sparsity.PER_JOINT)


def rest_pose(rest: AnyArray, weight: Rows) -> Term:
    return Term("rest pose", _from_rest, Cost(weight), params=rest, sparsity=Sparsity.PER_JOINT)
