"""What the user has chosen about a solve."""

from dataclasses import dataclass

from omni_jax.problem.margins import Margins
from omni_jax.problem.weights import Weights


@dataclass(frozen=True)
class Choices:
    weights: Weights
    margins: Margins
    self_collision: bool

    @staticmethod
    def of(weights: Weights | None = None, margins: Margins | None = None, self_collision: bool = True) -> "Choices":
        return Choices(weights or Weights(), margins or Margins(), self_collision)
