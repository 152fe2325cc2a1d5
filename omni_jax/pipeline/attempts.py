"""Solve clips from their first guess, and once more, with patience, those that come out infeasible."""

from collections.abc import Sequence
from dataclasses import replace

from omni_jax.choices import Solver
from omni_jax.problem.problem import Problem
from omni_jax.solvers import chunks
from omni_jax.solvers.banded.schedule import PATIENT, Schedule
from omni_jax.solvers.solution import Solution

_SCHEDULES = (Schedule(), PATIENT)


def _with_robot(robot: Problem, rest: Problem) -> Problem:
    return replace(rest, tree=robot.tree, patches=robot.patches, hulls=robot.hulls)


def _attempt(problems: list[Problem], schedule: Schedule, plan: chunks.Chunking, solver: Solver) -> list[Solution]:
    robot = replace(problems[0], obstacles=(), terms=(), graphs=())
    rests = [replace(problem, tree=None, patches=None, hulls=None) for problem in problems]  # type: ignore[arg-type]
    groups = [rests[first : first + plan.size] for first in range(0, len(rests), plan.size)]
    return [
        each for own in groups for each in chunks.solve_chunk(_with_robot, robot, own, schedule, plan, True, solver)
    ]


def attempts(schedules: Sequence[Schedule], solver: Solver) -> Sequence[Schedule]:
    """The frame-wise solver has no schedule, so a second attempt would be the same."""
    return schedules[:1] if solver == "framewise" else schedules


def solve_clips(
    problems: list[Problem],
    plan: chunks.Chunking | None = None,
    solver: Solver = "banded",
    schedules: Sequence[Schedule] = _SCHEDULES,
) -> list[Solution]:
    """The problems are of one robot. With a `plan`, they are of one shape too, and are solved together."""
    plan, (first, *others) = plan or chunks.Chunking(), attempts(schedules, solver)
    solutions = _attempt(problems, first, plan, solver)
    for schedule in others:
        if failed := [number for number, solution in enumerate(solutions) if not solution.feasible]:
            for number, again in zip(failed, _attempt([problems[number] for number in failed], schedule, plan, solver)):
                solutions[number] = again if again.feasible else solutions[number]
    return solutions
