"""Many clips in, one dataset out."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Any

from omni_jax.choices import Solver
from omni_jax.errors import InputError
from omni_jax.motion.motion import Motion, checked_fps, checked_height, checked_leads
from omni_jax.motion.readers import load_motion
from omni_jax.motion.sizes import in_metres
from omni_jax.motion.skeletons import UpAxis
from omni_jax.pipeline import cluster
from omni_jax.pipeline.clips import Clip, find_clips
from omni_jax.pipeline.production import produce
from omni_jax.pipeline.run import Progress, Run, Source, checked_chunk
from omni_jax.pipeline.stages import Setup
from omni_jax.problem.margins import Margins
from omni_jax.problem.settings import Settings
from omni_jax.problem.settings_file import chosen
from omni_jax.problem.variants import Ranges, Variant, requests
from omni_jax.problem.weights import Weights
from omni_jax.residuals.graph import Graph
from omni_jax.residuals.residual import Residual
from omni_jax.results.dataset import Dataset
from omni_jax.results.physics import Physics
from omni_jax.results.store import open_store
from omni_jax.robot.loading import load_robot
from omni_jax.robot.robot import Robot
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.scene import Scene, load_scene

_KEPT_OBJECTS = 32


class _Reader:
    """Clips with the same object get the same `Mesh`, so it is prepared for collision once."""

    def __init__(self, fps: float, defaults: dict[str, Any]) -> None:
        self._fps, self._defaults, self._lock = fps, defaults, Lock()
        self._object: Callable[[Path], Mesh] = lru_cache(_KEPT_OBJECTS)(lambda path: load_scene(path).objects[0])

    def read(self, clip: Clip) -> tuple[Motion, Scene]:
        motion = load_motion(clip.motion, **self._defaults | clip.reading)
        clip = clip.with_meshes(tracks_object=bool(motion.object_tracks))
        with self._lock:
            objects = list(map(self._object, clip.objects))
        return motion.resampled(self._fps), load_scene(objects, clip.terrain, motion.z_up_from_source)


def batch(
    clips: str | Path,
    out: str | Path,
    variants: int | Sequence[Variant] = 0,
    *,
    seed: int = 0,
    ranges: Ranges | None = None,
    mirror: bool = False,
    robot: str | Path | Robot = "g1",
    meshes: str | Path | None = None,
    human_height: float | None = None,
    source_fps: float | None = None,
    up_axis: UpAxis | None = None,
    units: str | float | None = None,
    joint_map: str | Path | None = None,
    body_model: str | Path | None = None,
    start: float | None = None,
    end: float | None = None,
    lead_in: float = 0.0,
    lead_out: float = 0.0,
    fill_gaps: bool = False,
    denoise: bool = True,
    fps: float = 30.0,
    weights: Weights | None = None,
    margins: Margins | None = None,
    self_collision: bool | None = None,
    solver: Solver | None = None,
    terms: Sequence[Residual | Graph] = (),
    settings: Settings | str | Path | None = None,
    dynamics: bool = True,
    physics: Physics | None = None,
    chunk: int | None = None,
    ray: str | None = None,
    workers: int | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> Dataset:
    """Retarget every clip of a folder or a manifest. Results that `out` already holds are not solved again.

    A bad clip gets a `failed` entry and stops no other. The arguments that are not listed are `augment`'s.

    Args:
        clips: A folder, in which clips find their meshes by name, or a CSV manifest.
        out: The dataset's folder.
        variants: For each clip that has an object or terrain.
        meshes: Another folder for a folder's clips to find their meshes in.
        human_height: In metres, for the clips that a manifest gives none.
        source_fps: For the clips whose file and manifest give no frame rate.
        up_axis: For the clips that a manifest gives none. So are `units`, `joint_map`, `body_model`, `start` and `end`,
            which with `lead_in`, `lead_out`, `fill_gaps` and `denoise` are as for `load_motion`.
        ray: The address of a Ray cluster to solve on.
        workers: How many Ray workers. Without it, there is one for each GPU, or for each machine if there are none.

    Raises:
        InputError: Before anything is solved, for input that is bad for all clips.
    """
    settings = chosen(settings, terms, weights=weights, margins=margins, self_collision=self_collision, solver=solver)
    wanted = requests(variants, ranges or Ranges(), seed, mirror)
    if workers is not None and (ray is None or workers < 1):
        raise InputError("--workers must be 1 or more, and goes with --ray")
    defaults: dict[str, Any] = {
        "fallback_fps": None if source_fps is None else checked_fps(source_fps, "--source-fps"),
        "height": None if human_height is None else checked_height(human_height),
        "units": None if units is None else in_metres(units),
    }
    checked_leads(lead_in, lead_out)
    defaults |= {"up_axis": up_axis, "joint_map": joint_map, "body_model": body_model}
    defaults |= {"start": start, "end": end, "lead_in": lead_in, "lead_out": lead_out}
    defaults |= {"fill_gaps": fill_gaps, "denoise": denoise}
    reader = _Reader(checked_fps(fps, "--fps"), defaults)
    found = find_clips(Path(clips), None if meshes is None else Path(meshes), Path(out))
    robot = robot if isinstance(robot, Robot) else load_robot(robot)
    setup = Setup(
        robot,
        settings,
        (physics or Physics()) if dynamics else None,
        checked_chunk(chunk),
        len(found),
        len(wanted),
    )
    with cluster.connected(ray), open_store(Path(out)) as store:
        run = Run(store, setup, wanted, mirror, progress)
        tasks = run.tasks(Source(clip.name, partial(reader.read, clip)) for clip in found)
        if ray is None:
            run.take_all(produce(tasks, setup))
        else:
            cluster.distribute(tasks, run, workers)
        return store.finish()
