"""The commands that show results."""

import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tqdm import tqdm
from tyro.conf import Positional, UseAppendAction

from omni_jax.cli.options import Flat, Masses
from omni_jax.cli.printing import SOLVED


@dataclass(frozen=True)
class Looks:
    model: str | None = None
    """The maker's MJCF or URDF, or a Menagerie name, whose meshes to draw; or hulls. Without it, those at hand."""


@dataclass(frozen=True)
class Grid:
    most: int = 12
    """How many of a dataset's results to show at once."""
    where: UseAppendAction[tuple[str, ...]] = ()
    """A condition on a dataset's index, such as 'yaw>30'."""


@dataclass(frozen=True)
class Filming:
    times: tuple[float, ...] = ()
    """For a still: the seconds to show side by side. Without any, the worst frame, or else the first hold."""
    start: float | None = None
    """For a video: seconds at which to start."""
    end: float | None = None
    """For a video: seconds at which to end."""
    fps: float | None = None
    """The video's frame rate. Without it, the result's, and 20 for a GIF."""
    speed: float = 1.0
    """Below 1 for slow motion."""
    size: tuple[int, int] | None = None
    """Width and height in pixels. Without it, 1280 720, and 640 360 for a GIF."""
    show: tuple[Literal["human", "contacts", "mesh", "collision"], ...] = ()
    """What to draw besides the robot and the scene; mesh is the interaction mesh."""
    turn: float | None = None
    """Degrees from in front of the robot, to its left, to look from. Without it, where the scene hides little."""
    elevation: float = 16.0
    """Degrees above the horizon to look from."""


def view(
    results: Positional[list[Path]],
    looks: Flat[Looks],
    grid: Flat[Grid],
    host: str = "127.0.0.1",
    port: int = 8080,
    save_to: Path = Path(),
) -> int:
    """Play results in a browser, and solve variants of them live. It runs until Ctrl-C.

    Args:
        results: A result file, up to four to overlay, or a dataset's folder.
        host: The address to listen on. Whoever reaches it can use the viewer, with no password.
        port: If it is taken, the next free one is used.
        save_to: The folder for the variants that you save.
    """
    from omni_jax.view.viewer import open_viewer

    with open_viewer(results, host=host, port=port, save_to=save_to, **vars(looks), **vars(grid)) as viewer:
        print(f"Open {viewer.url} in a browser. Ctrl-C ends it.")
        print(f"From another machine, first run: ssh -L {viewer.port}:{host}:{viewer.port} THIS_MACHINE", flush=True)
        with suppress(KeyboardInterrupt):
            viewer.wait()
    return SOLVED


def render(
    results: Positional[list[Path]], out: Path, filming: Flat[Filming], looks: Flat[Looks], grid: Flat[Grid]
) -> int:
    """Write a video or a still. It needs no display.

    Args:
        results: A result file, up to four to overlay, or a dataset's folder for a grid.
        out: An .mp4, .gif or .png file.
    """
    from omni_jax.view.video import render

    def show(done: int, total: int) -> None:
        bar.total = total
        bar.update()

    with tqdm(unit=" frames", delay=2, mininterval=2) as bar:
        render(results, out, progress=show, **vars(filming), **vars(looks), **vars(grid))
    print(f"Wrote {out}")
    return SOLVED


def report(result: Positional[Path], out: Path, looks: Flat[Looks], masses: Flat[Masses]) -> int:
    """Write one self-contained page with a result's metrics, plots and frames, or with a dataset's feasible ranges.

    Args:
        result: A result file, or a dataset's folder.
        out: The .html file.
    """
    from omni_jax.view.report import report

    for reason in report(result, out, physics=masses.physics, **vars(looks)).lacking:
        print(f"omni-jax: {reason}", file=sys.stderr)
    print(f"Wrote {out}")
    return SOLVED
