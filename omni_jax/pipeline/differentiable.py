"""A clip's retargeting as a pure function of its weights, parameters, keypoints and object."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxlie import SO3
from jaxtyping import Bool, Float

from omni_jax.errors import InputError
from omni_jax.motion.motion import Motion
from omni_jax.motion.skeletons import KEYPOINTS
from omni_jax.pipeline.compile_cache import use_compile_cache
from omni_jax.pipeline.job import Job, prepare
from omni_jax.pipeline.retarget import load_inputs
from omni_jax.problem.family import with_placements
from omni_jax.problem.inputs import Inputs
from omni_jax.problem.layout import Placement
from omni_jax.problem.margins import Margins
from omni_jax.problem.problem import Problem, longer
from omni_jax.problem.settings import Settings
from omni_jax.problem.settings_file import chosen
from omni_jax.problem.weighting import weighted
from omni_jax.problem.weights import Weights
from omni_jax.pytrees import AnyArray, pytree, static
from omni_jax.residuals.residual import Residual
from omni_jax.robot.kinematics import link_poses, site_points
from omni_jax.robot.robot import Robot
from omni_jax.robot.tree import Sites
from omni_jax.scene.axes import object_axes
from omni_jax.scene.scene import Body, MeshSource, Objects
from omni_jax.solvers.implicit.solve import Start, search, solve_implicitly
from omni_jax.terms.interaction import is_interaction, with_moved_human
from omni_jax.terms.term import AnyTerm, Cost, Term, is_scaffold


class Outputs(NamedTuple):
    qpos: Float[Array, "frames nq"]
    """The robot's, without the objects' poses."""
    keypoints: Float[Array, "frames 15 3"]
    costs: dict[str, Float[Array, " frames"]]
    values: dict[str, Float[Array, "frames values"]]
    """What each of your own terms returns."""
    feasible: Bool[Array, ""]
    converged: Bool[Array, ""]
    """Feasible, and at the exact minimum. Otherwise every derivative is NaN."""
    start: Start


def _check_float64() -> None:
    if not jax.config.read("jax_enable_x64"):
        raise InputError('gradients need float64: first call jax.config.update("jax_enable_x64", True)')


def _is_own(term: AnyTerm) -> bool:
    return isinstance(term, Term) and term.foreign


@pytree
class Differentiable:
    """A pytree, so pass it to a function under `jit` as an argument: clips of one length then share a program."""

    inputs: Inputs
    """As they were given."""
    object_axes: Float[AnyArray, "3 3"]
    """The rows are the first object's own axes, in its mesh's frame."""
    _problem: Problem
    """With all of `Weights` at 1."""
    _keypoints: Sites
    _origin: AnyArray
    _rest: AnyArray
    _moving: tuple[int, ...] = static()
    _bodies: tuple[int, ...] = static()

    def _placements(self, inputs: Inputs) -> dict[int, Placement]:
        paths = dict(zip(self._bodies, (each.world_from_mesh for each in self._problem.obstacles)))
        shift, turn = (
            longer(jnp.broadcast_to(each, (len(inputs.keypoints), 3)))
            for each in (inputs.object_shift, inputs.object_turn)
        )
        path = paths[Body.OBJECT]
        moved = jnp.concatenate([SO3.exp(turn).as_matrix() @ path[..., :3], path[..., 3:] + shift[..., None]], axis=2)
        stretch = self.object_axes.T @ (inputs.object_size[:, None] * self.object_axes)
        return {body: Placement(np.eye(3), each) for body, each in paths.items()} | {
            Body.OBJECT: Placement(stretch, moved)
        }

    def _problem_for(self, inputs: Inputs) -> Problem:
        shifts = longer(inputs.keypoints - self.inputs.keypoints)

        def changed(term: Any) -> AnyTerm:
            if not _is_own(term):
                return with_moved_human(term, shifts) if is_interaction(term) else term
            role = replace(term.role, weight=inputs.weights[term.name]) if isinstance(term.role, Cost) else term.role
            data = {key: part + shifts if key == "human" else part for key, part in term.data.items()}
            return replace(term, role=role, data=data, params=term.params._replace(own=inputs.params[term.name]))

        problem = replace(self._problem, terms=weighted(tuple(map(changed, self._problem.terms)), inputs.weights))
        return with_placements(problem, self._placements(inputs)) if Body.OBJECT in self._bodies else problem

    @jax.default_matmul_precision("highest")
    def solve(self, near: Outputs | None = None, **changes: Any) -> Outputs:
        """Solve the clip with some of its `inputs` changed. A dictionary needs only the entries that change.

        Args:
            near: An earlier solution to start from, whose contacts are kept. That is faster, and for small changes.
            changes: By the fields of `Inputs`.
        """
        _check_float64()
        if Body.OBJECT not in self._bodies and any(name.startswith("object") for name in changes):
            raise InputError("the clip has no object to change")
        inputs, frames = self.inputs.changed(changes), len(self.inputs.keypoints)
        start = near.start if near else search(self._problem_for(jax.lax.stop_gradient(inputs).on_grid(self.inputs)))
        solution, values, start = solve_implicitly(problem := self._problem_for(inputs), start)
        trajectory, terms = solution.trajectory[:frames], [term for term in problem.terms if not is_scaffold(term)]
        joints = jnp.tile(self._rest, (frames, 1)).at[:, np.array(self._moving)].set(trajectory[:, 7:])
        return Outputs(
            qpos=jnp.hstack([trajectory[:, :3] + self._origin, trajectory[:, 3:7], joints]),
            keypoints=site_points(self._keypoints, link_poses(problem.tree, trajectory)).T + self._origin,
            costs={name: each[:frames] for name, each in solution.costs.items()},
            values={term.name: each[:frames] for term, each in zip(terms, values) if _is_own(term)},
            feasible=solution.feasible,
            converged=solution.converged,
            start=start,
        )


def _inputs(job: Job, weights: Weights) -> Inputs:
    own: list[Any] = [term for term in job.problem.terms if _is_own(term)]
    return Inputs(
        weights=asdict(weights) | {term.name: term.role.weight for term in own if isinstance(term.role, Cost)},
        params={term.name: term.params.own for term in own},
        keypoints=job.scaled.keypoints,
        object_shift=np.zeros(3),
        object_turn=np.zeros(3),
        object_size=np.ones(3),
    )


def differentiable(
    motion: str | Path | Motion,
    *,
    robot: str | Path | Robot = "g1",
    object: Objects = None,
    terrain: MeshSource | None = None,
    fps: float = 30.0,
    weights: Weights | None = None,
    margins: Margins | None = None,
    self_collision: bool | None = None,
    terms: Sequence[Residual] = (),
    settings: Settings | str | Path | None = None,
) -> Differentiable:
    """Prepare a clip for `jax.grad`. The arguments are `retarget`'s.

    What is discrete is decided here, once: the interaction mesh's edges, and when and where the human touches.
    """
    _check_float64()
    settings = chosen(settings, terms, weights=weights, margins=margins, self_collision=self_collision, solver="banded")
    ones = Weights(**dict.fromkeys(asdict(settings.weights), 1.0))
    job = prepare(*load_inputs(motion, robot, object, terrain, fps), replace(settings, weights=ones))
    axes, mesh = np.eye(3), job.scene.object
    if mesh is not None:
        axes = object_axes(mesh.outline - mesh.centre, np.asarray(job.obstacles[Body.OBJECT].world_from_mesh[0, 2, :3]))
    use_compile_cache()
    model = Differentiable(
        _inputs(job, settings.weights),
        axes,
        job.problem,
        job.robot.sites(KEYPOINTS),
        job.scaled.origin,
        job.robot.rest_pose,
        tuple(job.robot.linkage.moving.tolist()),
        tuple(job.obstacles),
    )
    return jax.tree.map(lambda part: jnp.asarray(part, float if np.asarray(part).dtype.kind == "f" else None), model)
