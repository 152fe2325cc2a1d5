"""Put many problems of one shape on this machine's devices, a chunk at a time."""

import os
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from omni_jax.choices import Solver
from omni_jax.problem.problem import Problem
from omni_jax.solvers.banded.hardware import compiled, this_hardware
from omni_jax.solvers.banded.iteration import Stepper
from omni_jax.solvers.banded.schedule import Schedule
from omni_jax.solvers.banded.solve import solve, solve_together
from omni_jax.solvers.framewise.solve import solve_framewise
from omni_jax.solvers.solution import Solution
from omni_jax.solvers.traces import kept

ProblemOf = Callable[[Any, Any], Problem]
"""Makes a problem from what a chunk's problems share, and from what one of them has to itself."""

_FRAMES_AT_ONCE = 2**14
"""Frames in one `vmap` that keep a GPU busy. More gain nothing, and make the last stragglers dearer."""
_CONTACTS_AT_ONCE, _LEAST_BLOCK = 2**16, 256
_BYTES_PER_CONTACT, _MEMORY_SHARE = {"banded": 600, "jaxls": 2400}, 0.4
"""A lane's memory for each patch, frame and obstacle, with room to spare. Two chunks may be on the device at once."""
_HOST_MEMORY = 16e9
_DEVICES = "devices"
_compiling, _ready = threading.Lock(), set[Hashable]()


def cores() -> int:
    return os.process_cpu_count() or 1


def device_name() -> str:
    device = jax.local_devices()[0]
    return "CPU" if device.platform == "cpu" else device.device_kind


def streams() -> int:
    """How many chunks to have in flight: one for each core, or one to run on the GPUs while the next is sent."""
    return cores() if jax.default_backend() == "cpu" else 2


def signature(arrays: Any) -> Hashable:
    """Pytrees with the same signature share a compiled program."""
    leaves, structure = jax.tree.flatten(arrays)
    return structure, tuple(map(np.shape, leaves))


@dataclass(frozen=True)
class Chunking:
    devices: int = 1
    lanes: int = 1
    """On each device."""
    width: int = 1
    """Lanes under one `vmap`."""

    @property
    def size(self) -> int:
        return self.devices * self.lanes


def _power_below(count: float) -> int:
    return 1 << max(int(count), 1).bit_length() - 1


def chunking(problem: Problem, count: int, most: int | None = None, solver: Solver = "banded") -> Chunking:
    """For `count` problems like this one, at `most` so many at once. Sizes are powers of two, to compile few programs.

    A CPU gains nothing from `vmap`, so unless `most` says otherwise it solves one problem on each core.
    """
    devices = jax.local_devices()
    if solver == "framewise":
        return Chunking()
    if most is None and devices[0].platform == "cpu":
        most = len(devices)
    used, frames = min(len(devices), count, most or count) or 1, len(problem.start)
    memory = (devices[0].memory_stats() or {}).get("bytes_limit", _HOST_MEMORY)
    lane_bytes = _BYTES_PER_CONTACT[solver] * problem.patches.radii.size * frames * (1 + len(problem.obstacles))
    lanes = _power_below(min(2 * -(-count // used) - 1, (most or np.inf) / used, _MEMORY_SHARE * memory / lane_bytes))
    return Chunking(used, lanes, min(lanes, _power_below(_FRAMES_AT_ONCE / frames)))


def _mesh(devices: int) -> Mesh:
    return Mesh(np.array(jax.local_devices()[:devices]), (_DEVICES,))


def on_devices(shared: Any, plan: Chunking) -> Any:
    """Send what several chunks share once."""
    return jax.device_put(shared, NamedSharding(_mesh(plan.devices), PartitionSpec()))


def _stepper(solver: Solver) -> type[Stepper]:
    if solver == "banded":
        return Stepper
    from omni_jax.solvers.graph.stepper import GraphStepper  # importing jaxls takes a while

    return GraphStepper


def _trimmed(solution: Solution, keep_contacts: bool) -> Solution:
    return solution if keep_contacts else replace(solution, contacts=())


def _alone(
    problem_of: ProblemOf, keep_contacts: bool, solver: Solver, shared: Any, own: Any, schedule: Schedule
) -> Solution:
    return _trimmed(solve(problem_of(shared, own), schedule, stepper=_stepper(solver)), keep_contacts)


def _together(
    problem_of: ProblemOf,
    keep_contacts: bool,
    solver: Solver,
    width: int,
    shared: Any,
    lanes: Any,
    used: Array,
    schedule: Schedule,
) -> Solution:
    hardware = this_hardware()
    block = int(np.clip(_CONTACTS_AT_ONCE // width, _LEAST_BLOCK, hardware.search_block))
    hardware, own = hardware._replace(search_block=block), partial(problem_of, shared)
    return _trimmed(solve_together(own, lanes, used, schedule, hardware, width, _stepper(solver)), keep_contacts)


@cache
def _program(problem_of: ProblemOf, plan: Chunking, keep_contacts: bool, solver: Solver) -> Callable[..., Solution]:
    if plan.size == 1:
        return kept(partial(_alone, problem_of, keep_contacts, solver))
    together = partial(_together, problem_of, keep_contacts, solver, plan.width)
    if plan.devices == 1:
        return kept(together)
    whole, split = PartitionSpec(), PartitionSpec(_DEVICES)
    specs = (whole, split, split, whole)
    return compiled(jax.shard_map(together, mesh=_mesh(plan.devices), in_specs=specs, out_specs=split, check_vma=False))


def run(program: Callable[..., Solution], *arguments: Any) -> Solution:
    """Call a program from any thread. Threads that met a new program at once would each compile it."""
    if (key := (program, signature(arguments))) in _ready:
        return jax.device_get(program(*arguments))
    with _compiling:
        solution = program(*arguments)
        _ready.add(key)
    return jax.device_get(solution)


def solve_chunk(
    problem_of: ProblemOf,
    shared: Any,
    own: Sequence[Any],
    schedule: Schedule,
    plan: Chunking,
    keep_contacts: bool,
    solver: Solver = "banded",
) -> list[Solution]:
    """Solve up to `plan.size` problems. The solutions come back on the host."""
    if solver == "framewise":
        return [solve_framewise(compiled(problem_of)(shared, each)) for each in own]
    program = _program(problem_of, plan, keep_contacts, solver)
    if plan.size == 1:
        return [run(program, shared, own[0], schedule)]
    # Dealt out in turn, so that the devices share a chunk that is not full.
    dealt = np.arange(plan.size).reshape(plan.lanes, plan.devices).T.ravel()
    lanes = jax.tree.map(lambda *parts: np.stack(parts)[np.minimum(dealt, len(own) - 1)], *own)
    leaves, structure = jax.tree.flatten(run(program, shared, lanes, dealt < len(own), schedule))
    return [jax.tree.unflatten(structure, [leaf[lane] for leaf in leaves]) for lane in dealt.argsort()[: len(own)]]
