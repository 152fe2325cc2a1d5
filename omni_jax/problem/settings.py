"""What the user has chosen about a solve."""

from dataclasses import dataclass, field

from omni_jax.choices import SOLVERS, Solver
from omni_jax.errors import InputError
from omni_jax.problem.ablations import Ablations
from omni_jax.problem.margins import Margins
from omni_jax.problem.weights import Weights
from omni_jax.residuals.graph import Graph
from omni_jax.residuals.residual import Residual
from omni_jax.tables import check_names


@dataclass(frozen=True)
class Settings:
    weights: Weights = field(default_factory=Weights)
    margins: Margins = field(default_factory=Margins)
    self_collision: bool = True
    solver: Solver = "banded"
    terms: tuple[Residual | Graph, ...] = ()
    """Added to the built-in ones."""
    ablations: Ablations = field(default_factory=Ablations)
    lost_terms: tuple[str, ...] = ()
    """In settings that were stored: the names of terms that were the user's own code, which no file holds."""

    def __post_init__(self) -> None:
        check_names([self.solver], SOLVERS, "solver")
        if strange := [term for term in self.terms if not isinstance(term, Residual | Graph)]:
            raise InputError(f"{strange[0]!r} is no term; make one with omni_jax.cost, inequality or equality")
        names = [term.name for term in self.terms]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"two terms are named {repeated[0]!r}; give each a name of its own")
        if self.graphs and self.solver != "jaxls":
            raise InputError(f'term {self.graphs[0].name!r} has jaxls costs, so it needs solver="jaxls"')

    @property
    def residuals(self) -> list[Residual]:
        return [term for term in self.terms if isinstance(term, Residual)]

    @property
    def graphs(self) -> list[Graph]:
        return [term for term in self.terms if isinstance(term, Graph)]
