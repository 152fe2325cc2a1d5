"""The reference in an environment of its own."""

import hashlib
import os
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from omni_jax.errors import InputError
from omni_jax.motion.torch_file import load_tensors
from reference.clips import Clip

_RELEASE = "holosoma-retargeting==0.1.0"
_SHA256 = "3dcdcc06c6705c091478808024298dfcc684d9eb49e890cc6b11fc03fa246cb4"
_PINNED = ("mujoco==3.3.7", "numpy==2.3.5", "cvxpy==1.10.0", "clarabel==0.11.1", "trimesh==5.2.6")
"""These decide its results. With MuJoCo 4 it fails or returns nonsense."""
_PYTHON = "3.13"
"""The last that this MuJoCo has a build for. uv fetches it if the machine has none."""
_OTHERS = ("jinja2", "scipy", "tqdm", "tyro", "viser", "yourdfpy")
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
"""Its matrices are small, so more threads would only add to its CPU seconds."""


def _check(command: list[str | Path], doing: str) -> None:
    if subprocess.run(command).returncode:
        raise InputError(f"{doing} failed; the cause is printed above")


@dataclass(frozen=True)
class Installation:
    folder: Path

    @property
    def package(self) -> Path:
        return self.folder / "holosoma_retargeting"

    @property
    def python(self) -> Path:
        return self.folder / "venv/bin/python"

    def set_up(self) -> None:
        """Unless that is done."""
        if (done := self.folder / "ready").exists():
            return
        venv: list[str | Path] = [sys.executable, "-m", "uv", "venv", "--clear", "--seed", "--python", _PYTHON]
        _check([*venv, self.folder / "venv"], "making the reference's environment")
        pip: list[str | Path] = [self.python, "-m", "pip", "--quiet"]
        _check([*pip, "download", "--no-deps", "--dest", self.folder, _RELEASE], f"downloading {_RELEASE}")
        wheel = next(self.folder.glob("*.whl"))
        if hashlib.sha256(wheel.read_bytes()).hexdigest() != _SHA256:
            raise InputError(f"{wheel} is not the published wheel; delete it and try again")
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(self.folder)
        _check([*pip, "install", *_PINNED, *_OTHERS], "installing what the reference needs")
        done.touch()

    def run(self, clip: Clip, out: Path) -> None:
        """Write `out` if it solves the clip, and its log beside that in any case."""
        out.parent.mkdir(parents=True, exist_ok=True)
        table, partial = out.with_suffix(".npy"), out.with_suffix(".partial.npz")
        if clip.carried:
            np.save(table, load_tensors(clip.motion(self.package)))
        script = Path(__file__).with_name("eavesdrop.py")
        command: list[str | Path] = [self.python, "-P", script, partial, table, *clip.arguments]
        environment = os.environ | _ONE_THREAD | {"PYTHONPATH": str(self.folder)}
        with out.with_suffix(".log").open("w") as log:
            ended = subprocess.run(command, cwd=self.package, env=environment, stdout=log, stderr=log)
        if ended.returncode:
            raise InputError(f"the reference failed; see {log.name}")
        partial.replace(out)
