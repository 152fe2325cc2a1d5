"""The libraries that only some features need."""

from importlib.util import find_spec

from omni_jax.errors import InputError


def require(purpose: str, extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(
            f'{purpose} needs the extra "{extra}", as {missing[0]} is missing: '
            f'pip install ".[{extra}]" in omni_jax\'s folder'
        )
