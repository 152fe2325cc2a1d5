"""Keep compiled programs on disk, so that only the first run of each kind of clip waits for the compiler."""

from contextlib import suppress

import jax
from jax.experimental.compilation_cache import compilation_cache

from omni_jax.cache import cache_folder


def use_compile_cache() -> None:
    """JAX's own settings win, such as `JAX_COMPILATION_CACHE_DIR` and `JAX_ENABLE_COMPILATION_CACHE=0`."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    with suppress(OSError, RuntimeError):  # with no home to write in, runs are only slower
        folder = cache_folder()
        folder.mkdir(parents=True, exist_ok=True)
        compilation_cache.set_cache_dir(str(folder))
        compilation_cache.reset_cache()  # JAX looks at the setting once, and may have done so already
