"""Solve clips from their first guess, and once more, with patience, those that come out infeasible."""

from dataclasses import replace

from omni_jax.problem.problem import Problem
from omni_jax.solvers.banded import chunks
from omni_jax.solvers.banded.hardware import compiled
from omni_jax.solvers.banded.schedule import PATIENT, Schedule
from omni_jax.solvers.banded.solve import solve
from omni_jax.solvers.solution import Solution


def _with_robot(robot: Problem, rest: Problem) -> Problem:
    return replace(rest, tree=robot.tree, patches=robot.patches, hulls=robot.hulls)


def _attempt(problems: list[Problem], schedule: Schedule, plan: chunks.Chunking | None) -> list[Solution]:
    if plan is None or plan.size == 1:
        return [chunks.run(compiled(solve), problem, schedule) for problem in problems]
    robot = replace(problems[0], obstacles=(), terms=())
    rests = [replace(problem, tree=None, patches=None, hulls=None) for problem in problems]  # type: ignore[arg-type]
    return chunks.solve_chunk(_with_robot, robot, rests, schedule, plan, keep_contacts=True)


def solve_clips(problems: list[Problem], plan: chunks.Chunking | None = None) -> list[Solution]:
    """With a `plan`, the problems are of one shape and one robot, and are solved together."""
    solutions = _attempt(problems, Schedule(), plan)
    if failed := [number for number, solution in enumerate(solutions) if not solution.feasible]:
        for number, again in zip(failed, _attempt([problems[number] for number in failed], PATIENT, plan)):
            solutions[number] = again if again.feasible else solutions[number]
    return solutions
