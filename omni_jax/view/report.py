"""One HTML file about a result or a dataset. It loads nothing, and users' text stays text in it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from omni_jax.extras import require
from omni_jax.files import write_whole
from omni_jax.results.dataset import Dataset
from omni_jax.results.physics import Physics
from omni_jax.view.skins import wardrobe
from omni_jax.view.takes import Source, check_output, opened


class Report(NamedTuple):
    path: Path
    lacking: Sequence[str]
    """Why a part is left out, such as the pictures where there is no OpenGL."""


def report(
    result: Source, out: str | Path, *, model: str | Path | None = None, physics: Physics | None = None
) -> Report:
    """Write a result's figures, plots and frames, or which of a dataset's variants are feasible and which are worst.

    Args:
        result: A result or its file, or a dataset or its folder.
        out: The .html file.
        model: As for `render`.
        physics: The objects' masses and the friction, for a result's dynamics check.
    """
    require("a report", "view", "jinja2", "matplotlib")
    from omni_jax.view.pages import dataset_page, result_page

    out = Path(out)
    check_output(out, (".html", ".htm"), [result, model])
    shown, skin_of = opened([result]), wardrobe(model)
    page, lacking = (
        dataset_page(shown, skin_of) if isinstance(shown, Dataset) else result_page(shown[0], skin_of, physics)
    )
    write_whole(out, page.encode(errors="replace"))
    return Report(out, lacking)
