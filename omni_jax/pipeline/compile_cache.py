"""Keep compiled programs on disk, so that only the first run of each kind of clip waits for the compiler."""

import os
from contextlib import suppress
from pathlib import Path

import jax
from jax.experimental.compilation_cache import compilation_cache


def use_compile_cache() -> None:
    """JAX's own settings win, such as `JAX_COMPILATION_CACHE_DIR` and `JAX_ENABLE_COMPILATION_CACHE=0`."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    with suppress(OSError, RuntimeError):  # with no home to write in, runs are only slower
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "omni_jax"
        folder.mkdir(parents=True, exist_ok=True)
        compilation_cache.set_cache_dir(str(folder))
        compilation_cache.reset_cache()  # JAX looks at the setting once, and may have done so already
