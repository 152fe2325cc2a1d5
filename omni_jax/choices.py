"""Names that users choose among, for modules that must not wait for JAX."""

from typing import Literal, get_args

Solver = Literal["banded", "jaxls", "framewise"]
SOLVERS: tuple[Solver, ...] = get_args(Solver)
Method = Literal["forces", "contacts", "kinematics"]
"""How much is done for a hand's grasp."""
Engine = Literal["mujoco", "mjx"]
