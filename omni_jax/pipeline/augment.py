"""One clip in, a dataset of its variants out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from omni_jax.choices import Solver
from omni_jax.errors import InputError
from omni_jax.motion.motion import Motion
from omni_jax.pipeline.production import Failure, Output, produce
from omni_jax.pipeline.retarget import load_inputs
from omni_jax.pipeline.run import Progress, Run, Source, checked_chunk
from omni_jax.pipeline.stages import Setup
from omni_jax.problem.margins import Margins
from omni_jax.problem.settings import Settings
from omni_jax.problem.settings_file import chosen
from omni_jax.problem.variants import Draw, Ranges, Variant, body_of, requests
from omni_jax.problem.weights import Weights
from omni_jax.residuals.graph import Graph
from omni_jax.residuals.residual import Residual
from omni_jax.results.dataset import Dataset
from omni_jax.results.index import checked_name
from omni_jax.results.physics import Physics
from omni_jax.results.store import open_store
from omni_jax.robot.robot import Robot
from omni_jax.scene.scene import MeshSource, Objects, Scene


def _check_bodies(wanted: list[Variant | Draw], scene: Scene, mirror: bool) -> None:
    if not scene.bodies and not mirror:
        raise InputError("the clip has nothing to vary: give --object, --terrain or --mirror")
    for name in {name for each in wanted if isinstance(each, Variant) for name in each.changes()}:
        if body_of(name) not in scene.bodies:
            raise InputError(f"a variant changes {name}, but no --{body_of(name)} was given")


def _raising(outputs: Iterable[Output | Failure]) -> Iterator[Output]:
    for output in outputs:
        if isinstance(output, Failure):
            raise InputError(output.message)
        yield output


def augment(
    motion: str | Path | Motion,
    out: str | Path,
    variants: int | Sequence[Variant],
    *,
    seed: int = 0,
    ranges: Ranges | None = None,
    mirror: bool = False,
    robot: str | Path | Robot = "g1",
    object: Objects = None,
    terrain: MeshSource | None = None,
    fps: float = 30.0,
    weights: Weights | None = None,
    margins: Margins | None = None,
    self_collision: bool | None = None,
    solver: Solver | None = None,
    terms: Sequence[Residual | Graph] = (),
    settings: Settings | str | Path | None = None,
    dynamics: bool = True,
    physics: Physics | None = None,
    name: str | None = None,
    chunk: int | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Dataset:
    """Retarget a clip, then solve it again in changed scenes. Results that `out` already holds are not solved again.

    Args:
        motion: A motion file, or a `Motion`.
        out: The dataset's folder.
        variants: How many to draw from `ranges`, or the variants themselves, as from `grid`.
        seed: The same seed gives the same draws.
        ranges: What to draw from.
        mirror: Swap left and right in every second draw, or add a mirrored twin of each given variant.
        robot: As for `retarget`, and so are `object`, `terrain`, `fps`, `weights`, `margins`,
            `self_collision`, `solver`, `terms` and `settings`. Of several objects, the variants change the first.
        dynamics: Whether the index has the figures of the dynamics check.
        physics: The objects' masses and the friction, for that check.
        name: The clip's name in the dataset. Without it, that is the file's.
        chunk: The most variants to solve at once. Without it, that follows from the device's memory.
        progress: Called whenever the counts change.

    Raises:
        InputError: Before anything is written, for bad input.
    """
    settings = chosen(settings, terms, weights=weights, margins=margins, self_collision=self_collision, solver=solver)
    wanted = requests(variants, ranges or Ranges(), seed, mirror)
    name = checked_name(name or ("clip" if isinstance(motion, Motion) else Path(motion).stem))
    clip, scene, robot = load_inputs(motion, robot, object, terrain, fps)
    _check_bodies(wanted, scene, mirror)
    setup = Setup(
        robot,
        settings,
        (physics or Physics()) if dynamics else None,
        checked_chunk(chunk),
        clips=1,
        variants=len(wanted),
    )
    with open_store(Path(out)) as store:
        run = Run(store, setup, wanted, mirror, progress)
        run.take_all(_raising(produce(run.tasks([Source(name, lambda: (clip, scene))]), setup)))
        return store.finish()
