"""The rest positions of an SMPL, SMPL-H or SMPL-X body's joints: from the user's own model, or for a mean body."""

from pathlib import Path

import numpy as np

from omni_jax.errors import InputError, reading
from omni_jax.files import check_size, open_npz
from omni_jax.inert_pickle import load_arrays
from omni_jax.names import words

BODY_PARENTS = (-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19)
JOINT_COUNTS = {"SMPL": 24, "SMPL-H": 52, "SMPL-X": 55}
_MOST_BYTES = 2e9
_KEYS = ("v_template", "shapedirs", "J_regressor")
_GENDERS = ("neutral", "female", "male")
# fmt: off
_MEAN_BODY = np.array([
    [2, -372, 12], [55, -466, -15], [-55, -479, -10], [1, -259, -13], [113, -883, -22], [-103, -876, -24],
    [8, -114, -20], [72, -1320, -51], [-89, -1323, -42], [-3, -58, 2], [121, -1386, 75], [-129, -1389, 85],
    [-14, 114, -27], [45, 30, -7], [-49, 29, -13], [11, 289, -3], [171, 88, -21], [-159, 83, -22], [444, 18, -60],
    [-451, 47, -47], [720, 39, -62], [-723, 42, -63],
]) / 1000
"""SMPL-X's 22 body joints, with Y up. The figures are from nv-tlabs/kimodo (Apache-2.0)."""
# fmt: on
_SMPL_PELVIS = np.array([-0.002, -0.223, 0.028])
"""SMPL and SMPL-H have their origin lower in the body than SMPL-X has."""


def mean_joints(kind: str) -> np.ndarray:
    return _MEAN_BODY + (0 if kind == "SMPL-X" else _SMPL_PELVIS - _MEAN_BODY[0])


def _traits(file: Path) -> tuple[str | None, str | None]:
    """The kind and the gender that a path names, as in `smplx/SMPLX_MALE.npz` or `smplh/female/model.npz`."""
    said = [word for part in file.with_suffix("").parts[-3:] for word in words(part)][::-1]
    kinds = {"smplx": "SMPL-X", "smplh": "SMPL-H", "smpl": "SMPL", "basicmodel": "SMPL", "basic": "SMPL"}
    genders = {name: name for name in _GENDERS} | {"f": "female", "m": "male"}
    kind, gender = (next((table[word] for word in said if word in table), None) for table in (kinds, genders))
    return kind, gender


def _in_folder(folder: Path, kind: str, gender: str) -> Path:
    """Betas mean another shape in another gender's model, so no other will do."""
    for suffix in ("npz", "pkl"):
        files = [file for depth in range(3) for file in sorted(folder.glob("*/" * depth + f"*.{suffix}"))]
        if fitting := [file for file in files if _traits(file) in ((kind, gender), (None, gender))]:
            return max(fitting, key=lambda file: _traits(file)[0] is not None)
    raise InputError(f"body model {folder} has no {gender} {kind} model; give the file itself")


def model_arrays(path: Path, keys: tuple[str, ...], kind: str) -> list[np.ndarray]:
    check_size(path, _MOST_BYTES)
    if path.suffix.lower() == ".npz":
        with open_npz(path) as archive:
            arrays = {key: archive[key] for key in keys if key in archive}
    else:
        arrays = load_arrays(path, keys)
    if missing := [key for key in keys if key not in arrays]:
        raise InputError(f"it is no {kind} model: it lacks {', '.join(missing)}")
    return [arrays[key] for key in keys]


def model_joints(path: Path, kind: str, gender: str, betas: np.ndarray) -> tuple[np.ndarray, Path]:
    """Returns the joints of a body with these `betas`, and the file that was used."""
    path = _in_folder(path, kind, gender) if path.is_dir() else path
    with reading(path, "body model"):
        template, shapes, regressor = model_arrays(path, _KEYS, "SMPL")
        if len(regressor) != JOINT_COUNTS[kind]:
            raise InputError(f"it has {len(regressor)} joints, but the clip is {kind}, which has {JOINT_COUNTS[kind]}")
        # In a small SMPL-X model, the second ten directions are expressions.
        count = min(len(betas), 10 if (kind, shapes.shape[2]) == ("SMPL-X", 20) else shapes.shape[2])
        return regressor @ (template + shapes[..., :count] @ betas[:count]), path
