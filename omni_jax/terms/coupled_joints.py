"""A joint that mimics another follows it."""

import jax.numpy as jnp
from jax import Array

from omni_jax.robot.couplings import Couplings
from omni_jax.terms.term import Constraint, Frame, Term


def _slack(frame: Frame, data: None, couplings: Couplings) -> Array:
    return frame.joints[couplings.followers] - couplings.wanted(jnp.asarray(frame.joints))


def coupled_joints(couplings: Couplings) -> Term:
    role = Constraint(tolerance=2e-4, stiffness=1e5, strength=1e5, unit="rad")
    return Term("coupled joints", _slack, role, params=couplings)
