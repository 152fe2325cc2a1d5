"""Videos and stills."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from omni_jax.errors import InputError
from omni_jax.extras import require
from omni_jax.files import write_whole
from omni_jax.view.camera import ELEVATION, Aim
from omni_jax.view.captions import captioned
from omni_jax.view.drawing import Layer, checked_layers, drawings_of
from omni_jax.view.encoding import VIDEOS, encoded_picture, encoded_video
from omni_jax.view.skins import wardrobe
from omni_jax.view.studio import film
from omni_jax.view.takes import Source, Take, as_sources, check_output, opened, pages
from omni_jax.view.tiles import Size, Tiles

_SIDES = (64, 4096)


@dataclass(frozen=True)
class _Kind:
    size: Size = (1280, 720)
    fps: float = 60.0
    """The most that is taken from a result."""
    most_fps: float = 240.0
    aim: Aim = field(default_factory=Aim)


# A GIF stores what changes between frames, so it is far smaller from a camera that stays put.
_KINDS = {".mp4": _Kind(), ".gif": _Kind((640, 360), 20.0, 50.0, Aim(stay=1.6)), ".png": _Kind(aim=Aim(steady=0))}


def _check_range(option: str, values: Iterable[float | None], least: float, most: float) -> None:
    for value in values:
        if value is not None and not least <= value <= most:
            raise InputError(f"{option} must be from {least:g} to {most:.4g}, not {value:g}")


def _still_times(takes: Sequence[Take], times: Sequence[float]) -> np.ndarray:
    _check_range("--times", times, 0, max(take.seconds for take in takes))
    return np.array(times if len(times) else [takes[0].telling_time])


def _video_times(takes: Sequence[Take], start: float, end: float | None, step: float) -> np.ndarray:
    last = max(take.seconds for take in takes)
    end = last if end is None else min(end, last)
    _check_range("--start", [start], 0, last)
    _check_range("--end", [end], start, last)
    return start + step * np.arange(int((end - start) / step + 1e-6) + 1)


def render(
    results: Source | Sequence[Source],
    out: str | Path,
    *,
    times: Sequence[float] = (),
    start: float | None = None,
    end: float | None = None,
    fps: float | None = None,
    speed: float = 1.0,
    size: Size | None = None,
    show: Collection[Layer] = (),
    turn: float | None = None,
    elevation: float = ELEVATION,
    model: str | Path | None = None,
    most: int = 12,
    where: Sequence[str] = (),
    progress: Callable[[int, int], None] | None = None,
) -> None:
    """Write a video or a still, with no display. Several results are overlaid, and a dataset is a grid.

    Args:
        results: A result or its file, a list of up to four, or a dataset or its folder.
        out: An .mp4, .gif or .png file.
        times: For a still, the seconds to show side by side. Without any, the worst frame or the first hold.
        start: For a video, seconds. So is `end`.
        fps: The video's frame rate. Without it, the result's, and 20 for a GIF.
        speed: Below 1 for slow motion.
        size: Width and height in pixels.
        show: What to draw besides the robot and the scene.
        turn: Degrees from in front of the robot, to its left, to look from. Without it, where the scene hides little.
        elevation: Degrees above the horizon to look from.
        model: The maker's MJCF or URDF or a Menagerie name, whose meshes to draw, or `hulls`.
        most: How many of a dataset's results to show.
        where: Conditions on a dataset's index, as for `export`.
        progress: Called with the number of frames that are done, and their total.

    Raises:
        InputError: For bad input, and where there is no OpenGL.
    """
    out, sources, layers = Path(out), as_sources(results), checked_layers(show)
    check_output(out, [*_KINDS], [*sources, model])
    kind, is_video = _KINDS[out.suffix.lower()], out.suffix.lower() in VIDEOS
    if len(times) if is_video else (start, end, fps, speed) != (None, None, None, 1):
        raise InputError("--times is for a .png, and --start, --end, --fps and --speed are for a video")
    if is_video:
        require("a video", "view", "imageio_ffmpeg")
    _check_range("--size", size or (), *_SIDES)
    _check_range("--fps", [fps], 1, kind.most_fps)
    _check_range("--speed", [speed], 0.05, 20)
    _check_range("--turn", [turn], -360, 360)
    _check_range("--elevation", [elevation], 0, 89)

    paged = pages(shown := opened(sources), most, where)
    drawings = drawings_of(shown, paged[0] if paged else (), wardrobe(model))
    scenes, takes = [[each] for each in drawings] if paged else [drawings], [each.take for each in drawings]
    fps = fps or min(takes[0].result.fps, kind.fps)
    moments = _video_times(takes, start or 0, end, speed / fps) if is_video else _still_times(takes, times)
    tiles = Tiles.of(len(scenes) * max(len(times), 1), size or kind.size)

    def frames() -> Iterator[list[Image.Image]]:
        aim = kind.aim._replace(turn=turn, elevation=elevation)
        for done, pictures in enumerate(film(scenes, [moments] * len(scenes), tiles.tile, aim, layers)):
            yield [captioned(*each, moments[done], clock=len(times) > 1) for each in zip(pictures, scenes)]
            if progress and is_video:
                progress(done + 1, len(moments))

    if is_video:
        write_whole(out, encoded_video(map(tiles.joined, frames()), tiles.whole, fps, out.suffix.lower()))
    else:
        write_whole(out, encoded_picture(tiles.joined([each for row in zip(*frames()) for each in row]), "PNG"))
