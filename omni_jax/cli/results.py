"""The commands that read results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm
from tyro.conf import Positional, UseAppendAction

import omni_jax
from omni_jax.cli import printing
from omni_jax.cli.options import Flat, Masses
from omni_jax.errors import InputError


@dataclass(frozen=True)
class Foreign:
    robot: str = "g1"
    """For a file in a tracker's format: its robot, as for retarget."""
    object: UseAppendAction[tuple[Path, ...]] = ()
    """For such a file: the mesh of an object that it has poses for."""
    terrain: Path | None = None
    """For such a file: the robot's terrain, or with --source the human's."""
    source: Path | None = None
    """For such a file: the human's clip, which says when feet are planted and hands hold on."""
    fps: float | None = None
    """For such a file: its frame rate, if it stores none or a wrong one."""


def result_files(path: Path, infeasible: bool = False) -> list[Path]:
    if not path.is_dir():
        return [path]
    dataset = omni_jax.load_dataset(path)
    return [dataset.path(entry) for entry in dataset.select(infeasible)]


def evaluate(results: Positional[list[Path]], masses: Flat[Masses], foreign: Flat[Foreign], json: bool = False) -> int:
    """Measure results on their true meshes, and check their dynamics. Exits with 3 if a hard constraint is unmet.

    Args:
        results: Result files, files in a tracker's format, or a dataset's folder for its feasible results.
        json: Print one line of JSON for each result, in place of the table.
    """
    from omni_jax.results.opening import is_result

    def load(file: Path) -> omni_jax.Result | omni_jax.HandResult:
        return omni_jax.load_result(file) if is_result(file) else omni_jax.import_result(file, **vars(foreign))

    files, physics = [file for path in results for file in result_files(path)], masses.physics
    if not files:
        raise InputError("give at least one result file, or a dataset that has feasible results")
    if foreign != Foreign() and all(map(is_result, files)):
        raise InputError(
            "--robot, --object, --terrain, --source and --fps are for trackers' files; a result has its own"
        )
    # A bad file is also refused here, before the others have been measured.
    if len(files) > 1 and len({type(load(file)) for file in files}) > 1:
        raise InputError("results of hands and of humanoids have different figures; evaluate them apart")
    measured = [(file, omni_jax.evaluate(load(file), physics)) for file in files]
    print(printing.json_lines(measured) if json else printing.table(measured))
    return printing.UNMET if any(metrics.failures for _, metrics in measured) else printing.SOLVED


def export(
    result: Positional[Path],
    format: str,
    out: Path,
    masses: Flat[Masses],
    fps: float | None = None,
    scene: bool = True,
    infeasible: bool = False,
    where: UseAppendAction[tuple[str, ...]] = (),
    test_share: float = 0.0,
    seed: int = 0,
) -> int:
    """Write a result, or a dataset's feasible results, as a tracker reads them.

    Args:
        result: A result file, or a dataset's folder.
        format: mjlab, beyondmimic, holosoma, csv, omniretarget, gmr or protomotions; for hands, targets.
        out: The folder to write in.
        fps: In place of the format's frame rate.
        scene: Write each motion's scene and contact labels beside it.
        infeasible: Export a dataset's infeasible results too.
        where: A condition on a dataset's index, such as 'torque_share<1'.
        test_share: The share of a dataset's clips that go to test/, with all their variants. The rest go to train/.
        seed: For that split.
    """

    def show(done: int, total: int) -> None:
        bar.total = total
        bar.update()

    chosen: dict[str, Any] = {"infeasible": infeasible, "where": where, "test_share": test_share, "seed": seed}
    with tqdm(unit=" results", delay=2, mininterval=2) as bar:
        exported = omni_jax.export(
            result, out, format, fps=fps, scene=scene, physics=masses.physics, progress=show, **chosen
        )
    print(printing.export_summary(exported, out, masses.physics if scene and format != "targets" else None))
    return printing.SOLVED
