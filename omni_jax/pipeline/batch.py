"""Many clips in, one dataset out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from threading import Lock

from omni_jax.errors import InputError
from omni_jax.motion.motion import Motion, checked_fps, checked_height
from omni_jax.motion.readers import load_motion
from omni_jax.motion.skeletons import UpAxis
from omni_jax.pipeline import cluster
from omni_jax.pipeline.clips import Clip, find_clips
from omni_jax.pipeline.production import Settings, produce
from omni_jax.pipeline.run import Progress, Run, Source, checked_chunk
from omni_jax.problem.variants import Ranges, Variant, requests
from omni_jax.problem.weights import Weights
from omni_jax.results.dataset import Dataset
from omni_jax.results.store import open_store
from omni_jax.robot.robot import Robot, load_robot
from omni_jax.scene.meshes import Mesh
from omni_jax.scene.scene import Scene, load_scene

_KEPT_OBJECTS = 32


class _Reader:
    """Clips with the same object get the same `Mesh`, so it is prepared for collision once."""

    def __init__(self, fps: float, fallback_fps: float | None) -> None:
        self._fps, self._fallback_fps, self._lock = fps, fallback_fps, Lock()
        self._object: Callable[[Path | None], Mesh | None] = lru_cache(_KEPT_OBJECTS)(
            lambda path: load_scene(path).object
        )

    def read(self, clip: Clip) -> tuple[Motion, Scene]:
        motion = load_motion(
            clip.motion,
            fps=clip.source_fps,
            height=clip.human_height,
            up_axis=clip.up_axis,
            fallback_fps=self._fallback_fps,
        )
        clip = clip.with_meshes(tracks_object=motion.object_poses is not None)
        with self._lock:
            object = self._object(clip.object)
        return motion.resampled(self._fps), load_scene(object, clip.terrain, motion.z_up_from_source)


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
    fps: float = 30.0,
    weights: Weights | None = None,
    self_collision: bool = True,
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
        up_axis: For the clips that a manifest gives none.
        ray: The address of a Ray cluster to solve on.
        workers: How many Ray workers. Without it, there is one for each GPU, or for each machine if there are none.

    Raises:
        InputError: Before anything is solved, for input that is bad for all clips.
    """
    wanted = requests(variants, ranges or Ranges(), seed, mirror)
    if workers is not None and (ray is None or workers < 1):
        raise InputError("--workers must be 1 or more, and goes with --ray")
    reader = _Reader(checked_fps(fps, "--fps"), None if source_fps is None else checked_fps(source_fps, "--source-fps"))
    height = None if human_height is None else checked_height(human_height)
    found = [
        replace(
            clip,
            human_height=height if clip.human_height is None else clip.human_height,
            up_axis=clip.up_axis or up_axis,
        )
        for clip in find_clips(Path(clips), None if meshes is None else Path(meshes), Path(out))
    ]
    robot = robot if isinstance(robot, Robot) else load_robot(robot)
    settings = Settings(robot, weights or Weights(), self_collision, checked_chunk(chunk), len(found), len(wanted))
    with cluster.connected(ray), open_store(Path(out)) as store:
        run = Run(store, settings, wanted, mirror, progress)
        tasks = run.tasks(Source(clip.name, partial(reader.read, clip)) for clip in found)
        if ray is None:
            run.take_all(produce(tasks, settings))
        else:
            cluster.distribute(tasks, run, workers)
        return store.finish()
