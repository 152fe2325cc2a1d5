"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import sys
import time
from pathlib import Path
from typing import Literal

import tyro
from tyro.conf import Positional

import omni_jax
from omni_jax.cli import printing
from omni_jax.cli.datasets import augment, batch
from omni_jax.cli.hands import hands, replay
from omni_jax.cli.options import Common, Flat, Meshes
from omni_jax.cli.printing import BAD_INPUT, INTERRUPTED, SOLVED, UNMET
from omni_jax.cli.results import evaluate, export
from omni_jax.cli.viewing import render, report, view
from omni_jax.errors import InputError


def _finish(result: omni_jax.Result, out: Path, began: float) -> int:
    result.save(out)
    print(printing.summary(result, out, time.perf_counter() - began))
    return SOLVED if result.feasible else UNMET


def demo(out: Path = Path("omni-jax-demo"), robot: str = "g1") -> int:
    """Generate a human who walks, lifts a box and steps onto a platform, and retarget that.

    Args:
        out: The folder for the generated files and the result.
        robot: As for retarget.
    """
    began = time.perf_counter()
    return _finish(omni_jax.demo(out, robot), out / "demo_result.npz", began)


def retarget(motion: Positional[Path], out: Path, meshes: Flat[Meshes], common: Flat[Common]) -> int:
    """Retarget a human clip to a robot. Exits with 0 if every hard constraint holds, 3 if not, and 2 on bad input.

    Args:
        motion: A BVH file, SMPL parameters (AMASS, GVHMR), an InterMimic .pt, or joint positions as .npy or .npz.
        out: The result's .npz file.
    """
    from omni_jax.files import check_free

    began, clip = time.perf_counter(), common.load(motion, meshes)
    named = (motion, meshes.terrain, Path(common.robot), common.joint_map, common.body_model, common.settings)
    check_free(out, (*named, *meshes.object, *meshes.object_poses))
    return _finish(omni_jax.retarget(clip, **common.solving, **meshes.scene), out, began)


def robot(action: Positional[Literal["add"]], model: Positional[str], out: Path) -> int:
    """Work out a humanoid's TOML from its model, and draw a picture to check it by.

    Args:
        action: What to do.
        model: An MJCF or URDF file, or a MuJoCo Menagerie name.
        out: The TOML file, for --robot.
    """
    from omni_jax.robot.loading import picture_beside

    print(printing.robot_summary(omni_jax.add_robot(model, out), out, picture_beside(out)))
    return SOLVED


def main(arguments: list[str] | None = None) -> int:
    commands = (demo, retarget, augment, batch, evaluate, view, render, report, export, robot, hands, replay)
    try:
        return tyro.extras.subcommand_cli_from_dict(
            {command.__name__: command for command in commands},
            prog="omni-jax",
            description="Retarget human motion to robots, keeping how the human stood toward objects and terrain.",
            args=arguments,
        )
    except InputError as error:
        print(f"omni-jax: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("omni-jax: interrupted. Every file that was written is whole", file=sys.stderr)
        return INTERRUPTED
