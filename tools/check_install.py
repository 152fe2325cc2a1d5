"""Check an installation with no extras, from outside the checkout: its data is there, and each missing extra is named.

python tools/check_install.py [MOTION MESH]

With a clip and its object, it also runs the demo and retargets that clip.
"""

import subprocess
import sys
import tempfile
from importlib.metadata import metadata
from importlib.util import find_spec
from pathlib import Path

import omni_jax

_WITHOUT = {
    "view a.npz": "view",
    "report a.npz --out a.html": "view",
    "render a.npz --out a.mp4": "view",
    "retarget demo_human.npz --robot unitree_g1 --out a.npz": "menagerie",
    "batch . --out out --ray auto": "ray",
}


def _run(folder: str, *words: str) -> subprocess.CompletedProcess[str]:
    command = [str(Path(sys.executable).with_name("omni-jax")), *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def main(clip: list[str]) -> None:
    from omni_jax.pipeline.demo import write_demo_inputs

    package = Path(omni_jax.__file__).parent
    assert "site-packages" in package.parts, f"omni_jax comes from {package}, and not from an installation"
    assert metadata("omni-jax")["License-Expression"] == "Apache-2.0" and find_spec("torch") is None
    assert (package / "robots/CREDITS.md").is_file() and (package / "view/templates/result.html").is_file()
    assert all(getattr(omni_jax, name) is not None for name in omni_jax.__all__)
    assert [len(omni_jax.load_robot(name).joint_names) > 15 for name in ("g1", "h1", "t1")] == [True] * 3
    with tempfile.TemporaryDirectory() as folder:
        write_demo_inputs(Path(folder))
        for command, extra in _WITHOUT.items():
            ran = _run(folder, *command.split())
            assert ran.returncode == 2 and f'extra "{extra}"' in ran.stderr, f"{command}: {ran.stderr}"
        motion, *meshes = (str(Path(each).resolve()) for each in clip or ["."])
        for words in (["demo"], ["retarget", motion, "--object", *meshes, "--out", "a.npz"]) if clip else ():
            ran = _run(folder, *words)
            assert ran.returncode == 0, f"{words[0]}: {ran.stdout}{ran.stderr}"
    print(f"omni_jax {metadata('omni-jax')['Version']} is whole on Python {sys.version.split()[0]}")


if __name__ == "__main__":
    main(sys.argv[1:])
