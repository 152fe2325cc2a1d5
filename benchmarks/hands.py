"""Retarget real and generated clips of hands to each robot, replay them, and print the tables of docs/benchmarks.md."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any

import omni_jax
from commands import chosen, run
from hand_clips.clips import generated
from hand_clips.things import KINDS
from omni_jax.pipeline.compile_cache import use_compile_cache
from omni_jax.pipeline.hands import Choices, planner_for, result_of
from omni_jax.solvers.banded.hardware import serial_blas

_SHARPA = ("sharpa_left/left_sharpa_wave.xml", "sharpa_right/right_sharpa_wave.xml")
ROBOTS = {
    "sharpa": (_SHARPA, None),
    "sharpa_ur5e": (_SHARPA, "ur5e/ur5e.xml"),
    "xhand": (("xhand/xhand_left.urdf", "xhand/xhand_right.urdf"), None),
    "allegro": (("allegro/left_hand.xml", "allegro/right_hand.xml"), None),
    "robotiq": (("robotiq_2f85/2f85.xml",), None),
}
_WIDEST_IN_GRIPPER = 0.08
_IN_HAND = 50 / 30
"""Seconds into TACO's clips at which the object is in the air."""
_TRIALS = {
    "kinematics": "Kinematics alone",
    "contacts": "Contacts without forces",
    "unsearched": "Forces, no replay search",
    "forces": "Default",
    "harder": "Default, 1.5 times the mass and friction 0.6",
}

Row = dict[str, Any]


def robot_named(name: str, data: Path) -> omni_jax.HandRobot:
    hands, arm = ROBOTS[name]
    return omni_jax.load_hands([data / "robots" / each for each in hands], arm and data / "robots" / arm)


def _clips(data: Path, seeds: tuple[int, ...], real: bool) -> Iterator[tuple[str, omni_jax.HandClip, float]]:
    """With the width that is gripped."""
    folder = data / "hands"
    for name, start in product(("taco_brush", "taco_dust") * real, (None, _IN_HAND)):
        clip = omni_jax.load_hand_clip(folder / f"{name}.npz", object=folder / f"{name}.obj", start=start)
        yield name + " in hand" * bool(start), clip, 0.0
    if real:
        yield (
            "whisk",
            omni_jax.load_hand_clip(folder / "whisk.npz", object=folder / "whisk.obj", fps=30, up_axis="-y"),
            0.0,
        )
    for seed, kind in product(seeds * (not real), (*KINDS, "pointing")):
        clip, thing = generated(kind, seed)
        yield f"{kind} {seed}", clip, thing.width


def measured(clip: omni_jax.HandClip, robot: omni_jax.HandRobot) -> Row:
    began, choices = time.perf_counter(), Choices("forces", None, 0.8, 24, "mujoco", 0)
    planner = planner_for(clip, robot, choices)
    plan = planner.with_grasps(choices.replays)
    seconds, result = time.perf_counter() - began, result_of(planner, plan, "forces")
    replays = {
        "kinematics": planner.by_kinematics().replay,
        "contacts": planner.without_squeeze(plan).replay,
        "unsearched": planner.with_grasps(0).replay,
        "forces": (replay := omni_jax.replay(result)[0]),
        "harder": omni_jax.replay(result, mass=1.5 * result.mass, friction=0.6)[0],
    }
    figures = {name: value for name, value in asdict(replay).items() if name != "qpos"} | asdict(
        omni_jax.evaluate(result)
    )
    return (
        figures
        | {name: each and each.outcome for name, each in replays.items()}
        | {"seconds": seconds, "feasible": result.feasible}
    )


def _table(rows: list[list[Any]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (rows[0], ["---"] * len(rows[0]), *rows[1:])) + "\n"


def _summary(rows: list[Row]) -> str:
    lines: list[list[Any]] = [
        ["Robot", "Clips", *_TRIALS.values(), "Feasible", "Deepest, mm", "Median seconds", "Failures"]
    ]
    for robot in ROBOTS:
        if own := [row for row in rows if row["robot"] == robot and row["fits"] and "pointing" not in row["clip"]]:
            shares = (f"{sum(row[trial] == 'success' for row in own) / len(own):.0%}" for trial in _TRIALS)
            failures = Counter(f"{row['clip'].split()[0]} {row['forces']}" for row in own if row["forces"] != "success")
            deepest = max(row["penetration_mm"] for row in own)
            seconds = sorted(row["seconds"] for row in own)[len(own) // 2]
            causes = ", ".join(f"{count} {cause}" for cause, count in failures.items())
            lines.append(
                [
                    robot,
                    len(own),
                    *shares,
                    sum(row["feasible"] for row in own),
                    f"{deepest:.1f}",
                    f"{seconds:.1f}",
                    causes,
                ]
            )
    return _table(lines)


def _each(rows: list[Row]) -> str:
    lines: list[list[Any]] = [
        ["Robot", "Clip", *_TRIALS.values(), "ADD-S, limit, no robot, mm", "Disturbed, mm", "Deepest, mm"]
    ]
    for row in rows:
        errors = ", ".join(f"{1e3 * each:.1f}" for each in (row["add_s"], row["diameter"] / 10, row["baseline_add_s"]))
        deepest = f"{row['penetration_mm']:.1f}" + " (infeasible)" * (not row["feasible"])
        lines.append(
            [
                row["robot"],
                row["clip"],
                *(row[each] for each in _TRIALS),
                errors,
                f"{1e3 * row['disturbance']:.1f}",
                deepest,
            ]
        )
    return _table(lines)


def main(
    out: Path,
    robots: tuple[str, ...] = (),
    seeds: tuple[int, ...] = (100, 101, 102, 103),
    real: bool = False,
    data: Path = Path("../shared"),
) -> bool:
    """The method was developed on the seeds below 10.

    Args:
        out: A file with a line of JSON for each clip and robot. Those that it has are not run again.
        robots: Without any, all.
        seeds: Each gives ten pick-and-place clips, and one of pointing.
        real: TACO's clips and the whisk, in place of generated ones.
        data: The folder with hands/ and robots/.
    """

    def stored() -> list[Row]:
        return [*map(json.loads, out.read_text().splitlines())] if out.exists() else []

    use_compile_cache()
    for name in chosen(robots, ROBOTS, "robot"):
        robot, done = robot_named(name, data), {row["clip"] for row in stored() if row["robot"] == name}
        for clip_name, clip, width in _clips(data, seeds, real):
            if clip_name not in done:
                with serial_blas():
                    row = {
                        "robot": name,
                        "clip": clip_name,
                        "fits": name != "robotiq" or width <= _WIDEST_IN_GRIPPER,
                    } | measured(clip, robot)
                with out.open("a") as file:
                    print(json.dumps(row), file=file)
    print(
        _each(stored())
        if real
        else f"{_summary(stored())}\n{_each([row for row in stored() if 'pointing' in row['clip']])}"
    )
    return True


if __name__ == "__main__":
    run(main)
