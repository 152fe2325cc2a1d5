"""One clip of hands in, a dataset of its variants out. Each variant gets its own search for a grasp."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from omni_jax.cache import code_digest
from omni_jax.choices import Engine, Method
from omni_jax.errors import InputError
from omni_jax.files import digest
from omni_jax.geometry.poses import as_matrices, square
from omni_jax.hands.clips.clip import HandClip
from omni_jax.hands.physics.world import Matter
from omni_jax.hands.planning import Planner
from omni_jax.hands.robots.assembly import HandRobot
from omni_jax.hands.robots.loading import Model, with_sides
from omni_jax.hands.variants import mirrored, varied
from omni_jax.pipeline.compile_cache import use_compile_cache
from omni_jax.pipeline.hands import Choices, Meshes, inputs_for, planned, planner_for, result_of
from omni_jax.pipeline.run import Progress
from omni_jax.pipeline.streams import overlapped
from omni_jax.problem.variants import Draw, Ranges, Variant, body_of, requests
from omni_jax.results.dataset import Dataset
from omni_jax.results.hand_result import HandResult, shared_hand_parts
from omni_jax.results.index import Entry, checked_name, entry_with
from omni_jax.results.opening import load_result
from omni_jax.results.store import MIRRORED, NOMINAL, Record, Store, encode, open_store, shared_file
from omni_jax.solvers.banded.hardware import serial_blas
from omni_jax.solvers.chunks import cores, device_name


def _source(clip: HandClip, robot: HandRobot, choices: Choices) -> str:
    meshes = [array for mesh in clip.meshes for array in (mesh.vertices, mesh.faces)]
    arrays = (*clip.hands, *clip.hands.values(), *clip.object_tracks, *meshes, clip.fps, clip.table)
    return digest(code_digest(), *arrays, robot.apart.mjcf, robot.speed_limits, choices)


def _with_bases_of(nominal: HandResult, planner: Planner) -> Planner:
    """An arm stays where it is in all the variants."""
    if (arm := planner.robot.arm) is None:
        return planner
    model, root, bases = nominal.robot.linkage.model, arm.part.linkage.model.body(1).name, {}
    for side in planner.robot.hands:
        body = model.body(f"{side}/arm/{root}")
        bases[side] = square(
            as_matrices(np.r_[body.pos + nominal.qpos[0, :3] - planner.episodes.origin, body.quat][None])
        )[0]
    return replace(planner, episodes=replace(planner.episodes, bases=bases))


def _solved(planner: Planner, choices: Choices, clip: str, name: str, variant: Variant) -> tuple[Entry, HandResult]:
    plan = planned(planner, choices)
    result, replay = replace(result_of(planner, plan, choices.method), variant=variant), plan.replay
    assert replay is not None
    figures = {
        "success": replay.success,
        "add_s_mm": 1e3 * replay.add_s,
        "lift_mm": 1e3 * replay.lift,
        "held_share": replay.held_share,
    }
    entry = entry_with(clip, name, variant, result, figures)
    return replace(
        entry, message="; ".join(filter(None, (entry.message, replay.outcome * (not replay.success))))
    ), result


def _write(store: Store, record: Record, result: HandResult) -> bool:
    parts = {shared_file(part): part for part in shared_hand_parts(result)}
    for file, part in parts.items():
        store.share(file, part)
    return store.add(record, encode(record, result, [*parts]))


def augment_hands(
    clip: str | Path | HandClip,
    robot: Model | Sequence[Model] | HandRobot,
    out: str | Path,
    variants: int | Sequence[Variant],
    *,
    ranges: Ranges | None = None,
    mirror: bool = False,
    arm: Model | None = None,
    object: Meshes = None,
    fps: float = 30.0,
    method: Method = "forces",
    mass: float | None = None,
    friction: float = Matter.friction,
    replays: int = 24,
    engine: Engine = "mujoco",
    seed: int = 0,
    name: str | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Dataset:
    """Retarget a clip of hands, and again with the object changed. Results that `out` holds are not solved again.

    `out`, `variants`, `ranges`, `mirror`, `name` and `progress` are as for `augment`, and the others as for
    `retarget_hands`. Mirroring needs a robot with both hands.
    """
    choices = Choices(method, mass, friction, replays, engine, seed)
    asked = requests(variants, ranges or Ranges(), seed, mirror)
    name = checked_name(name or ("clip" if isinstance(clip, HandClip) else Path(clip).stem))
    clip, robot = inputs_for(clip, robot, arm, object, fps)
    if not clip.meshes or any(
        body_of(key) != "object" for each in asked if isinstance(each, Variant) for key in each.changes()
    ):
        raise InputError("variants of hands change the object and nothing else, so they need --object")
    nominals = {NOMINAL: clip} | ({MIRRORED: mirrored(clip)} if mirror or any(each.mirrored for each in asked) else {})
    for each in nominals.values():
        with_sides(robot, tuple(each.hands))
    wanted: dict[str, Variant | Draw] = {key: Variant(mirrored=key == MIRRORED) for key in nominals}
    wanted |= {f"{number:04}": each for number, each in enumerate(asked)}
    source, counts = _source(clip, robot, choices), Progress(len(wanted))
    use_compile_cache()

    with open_store(Path(out)) as store, serial_blas():
        store.expect(name, source)
        planners = {key: planner_for(each, robot, choices) for key, each in nominals.items()}

        def solve(key: str) -> tuple[Entry, HandResult | None]:
            request, own = wanted[key], MIRRORED if wanted[key].mirrored else NOMINAL
            if entry := store.find(name, key, digest(request)):
                return entry, None
            variant = request if isinstance(request, Variant) else next(request.attempts(0)).limited_to(["object"])
            planner = planners[own]
            if key != own:
                nominal = load_result(store.folder / "clips" / name / f"{own}.npz")
                assert isinstance(nominal, HandResult)
                planner = _with_bases_of(nominal, planner_for(varied(planner.episodes, variant), robot, choices))
            return _solved(planner, choices, name, key, variant)

        for keys in (nominals, [key for key in wanted if key not in nominals]):
            for entry, result in overlapped(solve, keys, cores()):
                if result is not None:
                    counts.replaced += _write(store, Record(entry, source, digest(wanted[entry.name])), result)
                    counts.frames += clip.frames
                    counts.devices.add(device_name())
                counts.reused += result is None
                counts.statuses[entry.status] += 1
                if progress:
                    progress(counts)
        return store.finish()
