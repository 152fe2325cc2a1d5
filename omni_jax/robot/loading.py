"""Get a robot by its name, from its TOML, or from nothing but its model."""

import os
from functools import cache
from pathlib import Path

from omni_jax.errors import InputError, reading
from omni_jax.files import check_size, check_writable, write_whole
from omni_jax.robot.describing import write_description
from omni_jax.robot.models import MENAGERIE_HELP, SUFFIXES, for_collision, menagerie_file, read_model
from omni_jax.robot.picture import picture
from omni_jax.robot.robot import Robot, describe_robot, read_fields

_PACKAGE = Path(__file__).parent.parent
BUILT_IN = _PACKAGE / "robots" if (_PACKAGE / "robots").is_dir() else _PACKAGE.parent / "robots"  # wheel or checkout


def _built_in() -> list[str]:
    return sorted(file.stem for file in BUILT_IN.glob("*.toml"))


def _model_file(model: str | Path, choices: str) -> Path:
    if Path(model).suffix.lower() in SUFFIXES:
        return Path(model)
    if (file := menagerie_file(str(model))) is None:
        raise InputError(f"unknown robot {str(model)!r}; give {choices}an MJCF or URDF file, or {MENAGERIE_HELP}")
    return file


def _from_toml(path: Path) -> Robot:
    with reading(path, "robot"):
        check_size(path, 1e6)
        description = path.read_text(encoding="utf-8-sig")
        fields = read_fields(description)
        file = path.parent / fields["model"]
        model = read_model(file if file.suffix or file.is_file() else _model_file(fields["model"], ""), "its model")
        return describe_robot(path.stem, description, for_collision(model.compiled, fields.get("solid", ())))


@cache
def _load_built_in(name: str) -> Robot:
    """Once, since cutting its patches takes longer than a GPU's solve."""
    return _from_toml(BUILT_IN / f"{name}.toml")


def _from_model(file: Path, name: str, reference: str) -> Robot:
    model = read_model(file, "robot")
    with reading(file, "robot"):
        description = write_description(model, reference)
        return describe_robot(
            name, description, for_collision(model.compiled, read_fields(description).get("solid", ()))
        )


def load_robot(robot: str | Path) -> Robot:
    """A built-in robot by name, a robot's TOML file, a humanoid's MJCF or URDF, or a MuJoCo Menagerie name."""
    if isinstance(robot, str) and robot.lower() in _built_in():
        return _load_built_in(robot.lower())
    if Path(robot).suffix.lower() == ".toml":
        return _from_toml(Path(robot))
    file = _model_file(robot, f"one of {', '.join(_built_in())}, a robot's .toml file, ")
    return _from_model(file, Path(robot).stem, Path(robot).name)


def picture_beside(toml: Path) -> Path:
    """Not just its stem: makers put a photograph there."""
    return toml.with_name(f"{toml.stem}_check.png")


def add_robot(model: str | Path, out: str | Path) -> Robot:
    """Work out a humanoid's TOML from its model, and write it with a picture to check it by, `NAME_check.png`.

    Args:
        model: An MJCF or URDF file, or a MuJoCo Menagerie name.
        out: The TOML file. It refers to the model by a relative path.
    """
    out, file = Path(out), _model_file(model, "")
    if out.suffix.lower() != ".toml":
        raise InputError(f"output {out} must end in .toml")
    check_writable(out)
    reference = (
        Path(os.path.relpath(file.resolve(), out.parent.resolve())).as_posix() if file == Path(model) else str(model)
    )
    robot = _from_model(file, out.stem, reference)
    write_whole(picture_beside(out), picture(robot))
    write_whole(out, robot.description.encode())
    return robot
