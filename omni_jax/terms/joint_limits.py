"""Joint ranges and speeds. Each bound is drawn in by its tolerance, so a result that passes is truly inside."""

from jax import Array

from omni_jax.pytrees import AnyArray
from omni_jax.terms.smoothness import joint_rates
from omni_jax.terms.term import Constraint, Frame, Sparsity, Term

_ANGLE_TOLERANCE = 2e-3
_SPEED_TOLERANCE = 0.05
_STIFFNESS, _STRENGTH = 5e4, 1e5


def _joints(frame: Frame, data: None, params: None) -> Array:
    return frame.joints


def joint_limits(lower: AnyArray, upper: AnyArray, share: float = 1.0) -> Term:
    """Only that `share` of each range, about its middle, is used."""
    lower, upper = lower + (1 - share) / 2 * (upper - lower), upper - (1 - share) / 2 * (upper - lower)
    role = Constraint(
        _ANGLE_TOLERANCE, _STIFFNESS, _STRENGTH, "rad", lower=lower + _ANGLE_TOLERANCE, upper=upper - _ANGLE_TOLERANCE
    )
    return Term("joint limits", _joints, role, sparsity=Sparsity.PER_JOINT)


def joint_speed_limits(limits: AnyArray, fps: float) -> Term:
    most = limits - _SPEED_TOLERANCE
    role = Constraint(_SPEED_TOLERANCE, _STIFFNESS / fps**2, _STRENGTH / fps, "rad/s", lower=-most, upper=most)
    return Term("joint speed limits", joint_rates, role, span=2, params=fps, sparsity=Sparsity.PER_JOINT)
