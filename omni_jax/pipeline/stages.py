"""The stages from a clip to its variants. Each takes a group of what the one before it gives."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from omni_jax.geometry.poses import MIRROR
from omni_jax.motion.motion import Motion
from omni_jax.pipeline.attempts import solve_clips
from omni_jax.pipeline.job import Job, prepare
from omni_jax.pipeline.variation import Family, Merits
from omni_jax.problem.family import vary
from omni_jax.problem.layout import Change
from omni_jax.problem.problem import Problem, longer
from omni_jax.problem.settings import Settings
from omni_jax.problem.variants import Draw, Variant
from omni_jax.results.physics import Physics
from omni_jax.results.result import Result
from omni_jax.robot.robot import Robot
from omni_jax.scene.scene import Scene
from omni_jax.solvers import chunks
from omni_jax.solvers.banded.schedule import CAREFUL, WARM, Schedule
from omni_jax.solvers.solution import Solution

CLIPS_AT_ONCE = 64
SCHEDULES = (WARM, CAREFUL)
_FIRMER_GRIP = 5.0
"""A factor on the weight of the hands' touch, in the second attempt at a variant that let go."""


@dataclass(frozen=True)
class Setup:
    robot: Robot
    settings: Settings
    physics: Physics | None
    """For the dynamics check, if there is to be one."""
    chunk: int | None
    """The most problems to solve at once."""
    clips: int
    variants: int
    """How many clips the run has, and variants for each. They size the chunks, so a resumed run compiles none."""


@dataclass(frozen=True, eq=False)
class Task:
    """What is still to be made of one clip, either mirrored or not."""

    clip: str
    source: str
    motion: Motion
    """At the result's frame rate, and not yet mirrored."""
    scene: Scene
    mirrored: bool
    requests: dict[str, Variant | Draw]
    """By the name of the result."""
    shared_files: tuple[str, ...]
    stored: np.ndarray | None = None
    """The nominal `qpos`, if an earlier run wrote it. New variants are anchored to that, and not to a second solve."""


@dataclass(frozen=True, eq=False)
class Clip:
    task: Task
    job: Job
    nominal: Solution | None = None


@dataclass(frozen=True)
class Item:
    """One result on its way."""

    clip: Clip
    name: str
    request: Variant | Draw
    solution: Solution | None
    family: Family | None = None
    plan: chunks.Chunking = field(default_factory=chunks.Chunking)
    variant: Variant = field(default_factory=Variant)
    """What the request comes to, once it is laid out."""
    change: Change | None = None
    merits: Merits | None = None
    trial: Solution | None = None
    """The latest attempt, until it is judged."""

    @property
    def pending(self) -> bool:
        """A second attempt is not spent on the variants of a clip that is infeasible itself."""
        assert self.clip.nominal is not None
        return self.solution is None or (bool(self.clip.nominal.feasible) and not all(self.merits or ()))

    def result(self) -> Result:
        task, job, solution = self.clip.task, self.clip.job, self.solution
        assert solution is not None
        if self.family is None or self.change is None:
            result = job.result(solution)
        else:
            result = self.family.result(self.variant, self.change, solution)
        if task.mirrored:  # the meshes are stored as they were given
            object, terrain = result.object_stretch @ MIRROR, result.terrain_stretch @ MIRROR
            result = replace(result, scene=task.scene, object_stretch=object, terrain_stretch=terrain)
        return replace(result, source=task.motion, variant=self.variant)


def prepared(setup: Setup, tasks: list[Task]) -> Iterator[Clip]:
    for task in tasks:
        motion, scene = (task.motion.mirrored(), task.scene.mirrored()) if task.mirrored else (task.motion, task.scene)
        yield Clip(task, prepare(motion, scene, setup.robot, setup.settings))


def _plan(setup: Setup, problem: Problem, count: int) -> chunks.Chunking:
    return chunks.chunking(problem, count, setup.chunk, setup.settings.solver)


def clip_plan(setup: Setup, problem: Problem) -> chunks.Chunking:
    return _plan(setup, problem, min(setup.clips, CLIPS_AT_ONCE))


def with_nominals(setup: Setup, clips: list[Clip]) -> Iterator[Clip]:
    problems = [clip.job.problem for clip in clips]
    for clip, solution in zip(clips, solve_clips(problems, clip_plan(setup, problems[0]), setup.settings.solver)):
        if clip.task.stored is not None:
            trajectory = clip.task.stored[:, setup.robot.linkage.columns]
            trajectory[:, :3] -= clip.job.scaled.origin
            solution = replace(solution, trajectory=longer(trajectory))
        yield Clip(clip.task, replace(clip.job, solved_on=chunks.device_name()), solution)


def items_of(setup: Setup, clips: list[Clip]) -> Iterator[Item]:
    """A request for no change is met by the nominal solution."""
    (clip,) = clips
    assert clip.nominal is not None
    family, plan = None, chunks.Chunking()
    for name, request in clip.task.requests.items():
        if isinstance(request, Variant) and not request.changes():
            yield Item(clip, name, request, clip.nominal, variant=request)
            continue
        if family is None:
            family = Family.of(clip.job, clip.nominal)
            plan = _plan(setup, family.problem, setup.variants)
            family = replace(family, problem=chunks.on_devices(family.problem, plan))
        yield Item(clip, name, request, None, family, plan)


def laid_out(items: list[Item]) -> Iterator[Item]:
    """Draw each variant, and place its scene."""
    for item in items:
        if item.family is not None:
            variant = item.family.variant(item.request)
            item = replace(item, variant=variant, change=item.family.layout.change(variant))
        yield item


def attempted(schedule: Schedule, items: list[Item]) -> Iterable[Item]:
    family, plan = items[0].family, items[0].plan
    if family is None or not items[0].pending:
        return items
    grips = [_FIRMER_GRIP if item.merits and not item.merits.holds_on else 1.0 for item in items]
    changes = [replace(cast(Change, item.change), grip=grip) for item, grip in zip(items, grips)]
    solver = family.job.settings.solver
    solutions = chunks.solve_chunk(vary, family.problem, changes, schedule, plan, False, solver)
    return [replace(item, trial=solution) for item, solution in zip(items, solutions)]


def judged(item: Item) -> Item:
    """With the better of its attempts."""
    if item.family is None or item.change is None or item.trial is None:
        return item
    merits, old = item.family.merits(item.change, item.trial), replace(item, trial=None)
    return replace(old, solution=item.trial, merits=merits) if merits > (item.merits or ()) else old
