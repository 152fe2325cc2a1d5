"""How far a result keeps from its limits, so that a tracker has room to err."""

from dataclasses import dataclass

from omni_jax.errors import InputError


@dataclass(frozen=True)
class Margins:
    joint_share: float = 0.9
    """The share of each joint's range, about its middle, that may be used."""
    clearance: float = 0.003
    """Metres that the robot keeps from the scene where there is room, but for a part that is meant to touch it."""

    def __post_init__(self) -> None:
        if not 0.5 <= self.joint_share <= 1:
            raise InputError(f"--joint-share must be from 0.5 to 1, not {self.joint_share:g}")
        if not 0 <= self.clearance <= 0.05:
            raise InputError(f"--clearance must be from 0 to 0.05 metres, not {self.clearance:g}")
