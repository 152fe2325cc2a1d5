"""The commands for dexterous hands and arms."""

import json as json_text
import time
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from tyro.conf import Positional, UseAppendAction

import omni_jax
from omni_jax.choices import Engine, Method
from omni_jax.cli import printing
from omni_jax.cli.datasets import run_with_progress
from omni_jax.cli.options import Flat, Requests
from omni_jax.errors import InputError
from omni_jax.motion.skeletons import SIDES, UpAxis
from omni_jax.results.physics import Physics


@dataclass(frozen=True)
class Reading:
    object: UseAppendAction[tuple[Path, ...]] = ()
    """The object's mesh; again for a second one, which keeps to its path. H2O's and TACO's are found by themselves."""
    table: float | None = None
    """The table's height in metres. Without it, that is where an object rests."""
    source_fps: float | None = None
    """The clip's frame rate, for a file that stores none."""
    start: float | None = None
    """Seconds into the clip at which to start."""
    end: float | None = None
    """Seconds into the clip at which to end."""
    up_axis: UpAxis | None = None
    """Which way is up. Without it Z, and for H2O what the resting object shows."""
    mano: Path | None = None
    """The folder of your MANO models, for TACO."""
    swap_objects: bool = False
    """Handle the second object, such as TACO's target, and let the first keep to its path."""


@dataclass(frozen=True)
class Solving:
    arm: str | None = None
    """The arm that each hand is on: an MJCF or URDF, or a MuJoCo Menagerie name. Without it, the hands float."""
    fps: float = 30.0
    """The result's frame rate."""
    method: Method = "forces"
    """For comparison, contacts is the same without the squeeze, and kinematics only follows the human."""
    object_mass: float | None = None
    """Kilograms. Without it, 500 kg/m³, and from 0.03 to 0.5."""
    friction: float = Physics.friction
    """The coefficient of friction of all contacts."""
    replays: int = 24
    """The most grasps that are tried in physics for each hold."""
    engine: Engine = "mujoco"
    """For those."""


def _summary(result: omni_jax.HandResult, out: Path, seconds: float) -> str:
    lines = [f"Source: {'; '.join(result.notes)}.", f"Robot: {result.robot.name}."]
    for side, grasping, on_object in zip(SIDES, result.grasping.T, result.hand_contact.T):
        for verb, frames in (("grasps", grasping), ("touches", on_object & ~grasping)):
            lines += [
                f"The {side} hand {verb} in frames {printing.frame_ranges(frames.nonzero()[0].tolist())}."
            ] * bool(frames.any())
    lines += [
        f"Solved {len(result.qpos)} frames at {result.fps:g} frames/s in {seconds:.1f} s.",
        *printing.constraint_lines(result),
    ]
    if result.method == "kinematics":
        lines.append(
            f"Fingertips are {1e3 * result.fingertip_errors.mean():.1f} mm from the scaled human's, on average."
        )
    if result.outcome:
        verdict = "success" if result.outcome == "success" else f"FAILS, {result.outcome}"
        lines.append(f"In physics, at {result.mass:.3g} kg and a friction of {result.friction:g}: {verdict}.")
    return "\n".join([*lines, f"Wrote {out}"])


def hands(
    clip: Positional[Path],
    robot: tuple[str, ...],
    out: Path,
    reading: Flat[Reading],
    solving: Flat[Solving],
    which: Flat[Requests],
) -> int:
    """Retarget a clip of hands to dexterous hands or a gripper, with joint targets that carry the object in physics.

    Args:
        clip: An .npz of keypoints, the folder of an H2O take, or that of a TACO sequence.
        robot: The MJCF or URDF of a hand, one for each side, that of a parallel gripper, or a MuJoCo Menagerie name.
        out: The result's .npz file, or with variants the dataset's folder.
    """
    from omni_jax.files import check_free

    began, variants = time.perf_counter(), which.requested(needed=False)
    read, options = dict[str, Any](vars(reading)), dict[str, Any](vars(solving))
    loaded = omni_jax.load_hand_clip(clip, fps=read.pop("source_fps"), **read)
    options["mass"], models = options.pop("object_mass"), omni_jax.load_hands(robot, options.pop("arm"))
    if variants["variants"] or which.mirror:
        augmenting = partial(
            omni_jax.augment_hands, loaded, models, out, name=clip.resolve().stem, **options, **variants
        )
        return run_with_progress(augmenting, began, loaded.notes)
    check_free(out, (clip, *robot, solving.arm, *reading.object))
    result = omni_jax.retarget_hands(loaded, models, seed=which.seed, **options)
    result.save(out)
    print(_summary(result, out, time.perf_counter() - began))
    return printing.SOLVED if result.feasible else printing.UNMET


def _table(replays: dict[Path, omni_jax.Replay]) -> str:
    """Lengths are in millimetres."""
    rows = [["", "outcome", "ADD-S", "limit", "no robot", "lift", "recorded", "held", "kg", "friction"]]
    for path, each in replays.items():
        lengths = (each.add_s, each.diameter / 10, each.baseline_add_s, each.lift, each.recorded_lift)
        held = "-" if each.held_share is None else f"{each.held_share:.0%}"
        rows.append(
            [
                str(path),
                each.outcome,
                *(f"{1e3 * max(length, 0):.1f} mm" for length in lengths),
                held,
                f"{each.mass:.3g}",
                f"{each.friction:g}",
            ]
        )
    failures = Counter(each.outcome for each in replays.values() if not each.success)
    causes = "".join(f", {count} {cause}" for cause, count in failures.most_common())
    return f"{printing.aligned(rows)}\n{len(replays) - failures.total()} of {len(replays)} succeed{causes}."


def replay(
    results: Positional[list[Path]],
    object_mass: float | None = None,
    friction: float | None = None,
    engine: Engine = "mujoco",
    out: Path | None = None,
    json: bool = False,
) -> int:
    """Play results of hands in physics, and say whether the object moves as recorded. Exits with 3 if any fails.

    Args:
        results: Result files, or a dataset's folder.
        object_mass: Kilograms, in place of those that a result was solved for.
        friction: Likewise.
        engine: mjx plays all as one batch on JAX's device, with simpler shapes.
        out: For one result: an .npz file with the simulated motion, for view and render.
        json: Print one line of JSON for each result, in place of the table.
    """
    from omni_jax.cli.results import result_files
    from omni_jax.files import check_free

    files = [file for path in results for file in result_files(path, infeasible=True)]
    if not files or (out and len(files) > 1):
        raise InputError(f"give {'one result for --out' if files else 'a result, or a dataset that has results'}")
    if out:
        check_free(out, files)
    replays = dict(zip(files, omni_jax.replay(files, mass=object_mass, friction=friction, engine=engine)))
    figures = (
        {"file": str(path), **{key: value for key, value in vars(each).items() if key != "qpos"}}
        for path, each in replays.items()
    )
    print("\n".join(map(json_text.dumps, figures)) if json else _table(replays))
    if out and isinstance(given := omni_jax.load_result(files[0]), omni_jax.HandResult):
        played = replays[files[0]]
        replace(given, qpos=played.qpos, outcome=played.outcome, notes=(*given.notes, "as simulated")).save(out)
    return printing.SOLVED if all(each.success for each in replays.values()) else printing.UNMET
