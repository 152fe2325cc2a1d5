"""Play results in a browser."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from omni_jax.errors import InputError
from omni_jax.extras import require
from omni_jax.view.skins import wardrobe
from omni_jax.view.takes import Source, as_sources, opened, pages

if TYPE_CHECKING:
    from omni_jax.view.server import Viewer


def open_viewer(
    results: Source | Sequence[Source],
    *,
    host: str = "127.0.0.1",
    port: int = 8080,
    model: str | Path | None = None,
    most: int = 12,
    where: Sequence[str] = (),
    save_to: str | Path = ".",
) -> Viewer:
    """Start serving, and return at once. The viewer has a `url`, and can `wait` and `close`.

    Args:
        results: A result or its file, a list of up to four to overlay, or a dataset or its folder.
        host: The address to listen on. Whoever reaches it can use the viewer, with no password.
        port: If it is taken, the next free one is used.
        model: As for `render`, and so are `most` and `where`.
        save_to: The folder for the variants that are saved.
    """
    require("the viewer", "view", "viser")
    from omni_jax.view.server import Viewer
    from omni_jax.view.session import Session

    if Path(save_to).is_file():
        raise InputError(f"--save-to {save_to} is a file, not a folder")
    shown, skin_of = opened(as_sources(results)), wardrobe(model)
    paged = pages(shown, most, where)
    return Viewer(host, port, lambda server: Session(server, shown, paged, skin_of, Path(save_to)))
