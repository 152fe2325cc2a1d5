"""Which clips a batch has, and which meshes go with each: from a folder or from a manifest."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

from omni_jax.errors import InputError
from omni_jax.motion.readers import READERS
from omni_jax.motion.skeletons import UpAxis
from omni_jax.results.dataset import INDEX
from omni_jax.results.index import checked_name
from omni_jax.tables import number, read_table

_MESH_SUFFIXES = (".obj", ".stl", ".ply", ".off", ".glb", ".gltf")
_OMOMO_ENDING = "_cleaned_simplified"
_NUMBERS = {"human_height": "height", "source_fps": "fps", "start": "start", "end": "end"}
"""Columns, and what `load_motion` calls them."""
_LISTS = ("object", "object_poses")
_COLUMNS = (
    "motion",
    *_LISTS,
    "terrain",
    "name",
    *_NUMBERS,
    "up_axis",
    "units",
    "joint_map",
    "body_model",
    "corrections",
)


@dataclass(frozen=True)
class Clip:
    name: str
    """A relative path, which is also the clip's folder in the dataset."""
    motion: Path
    objects: tuple[Path, ...] = ()
    terrain: Path | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    """What the manifest says about the source, as arguments for `load_motion`."""
    meshes: tuple[Path, ...] | None = None
    """In a folder: the meshes whose names fit. Which is what depends on whether the clip tracks an object."""

    def with_meshes(self, tracks_object: bool) -> Clip:
        """The object is the mesh with the longest fitting name. The terrain has the clip's own name."""
        if self.meshes is None:
            return self
        own, object = _words(self.motion), None
        names = [f"{own}terrain ", *[own] * (not tracks_object)]
        terrain = self._best([mesh for mesh in self.meshes if _words(mesh) in names])
        if tracks_object and (object := self._best([mesh for mesh in self.meshes if _words(mesh) in own])) is None:
            raise InputError(
                f"motion {self.motion} tracks an object, but no mesh has a name that is part of the clip's;"
                " give --meshes, or use a manifest"
            )
        return replace(self, objects=(object,) if object else (), terrain=terrain, meshes=None)

    def _best(self, meshes: list[Path]) -> Path | None:
        def merit(mesh: Path) -> tuple[int, int, int]:
            in_common = len({*mesh.resolve().parents} & {*self.motion.resolve().parents})
            return _words(mesh).count(" "), in_common, -len(mesh.resolve().parents)

        best = [mesh for mesh in meshes if merit(mesh) == max(map(merit, meshes))]
        if len(best) > 1:
            raise InputError(f"motion {self.motion} could go with {' or '.join(map(str, best))}; use a manifest")
        return best[0] if best else None


def _words(path: Path) -> str:
    """A name's words, each between spaces, so that `in` matches whole words."""
    return " ".join(["", *re.findall(r"[^\W_]+", path.stem.casefold().removesuffix(_OMOMO_ENDING)), ""])


def _files(folder: Path, suffixes: Sequence[str], out: Path) -> list[Path]:
    """At any depth, but for hidden files and what is in a dataset."""

    def is_output(path: Path) -> bool:
        is_dataset = (path.parent / INDEX).is_file() and (path.parent / "shared").is_dir()
        return path.name in ("clips", "shared") and (is_dataset or path.parent.resolve() == out.resolve())

    found = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or is_output(path):
            continue
        if not path.is_dir():
            found += [path] * (path.suffix.lower() in suffixes)
        elif path.resolve() not in (above.resolve() for above in path.parents):  # a link may lead back up
            found += _files(path, suffixes, out)
    return found


def _in_folder(folder: Path, mesh_folder: Path | None, out: Path) -> list[Clip]:
    if mesh_folder is not None and not mesh_folder.is_dir():
        raise InputError(f"the folder of meshes {mesh_folder} does not exist")
    motions = _files(folder, list(READERS), out)
    if not motions:
        raise InputError(f"folder {folder} has no clips; the formats are {', '.join(READERS)}")
    meshes = {
        mesh.resolve(): mesh for each in (folder, mesh_folder) if each for mesh in _files(each, _MESH_SUFFIXES, out)
    }
    named = [(_words(mesh), mesh) for mesh in meshes.values()]
    stems = Counter(str(motion.with_suffix("")).casefold() for motion in motions)

    def clip(motion: Path) -> Clip:
        name = motion if stems[str(motion.with_suffix("")).casefold()] > 1 else motion.with_suffix("")
        whole = f"{_words(motion)}terrain "
        fitting = tuple(mesh for words, mesh in named if words.strip() and words in whole)
        return Clip(name.relative_to(folder).as_posix(), motion, meshes=fitting)

    return list(map(clip, motions))


def _in_manifest(manifest: Path) -> list[Clip]:
    taken: set[str] = set()

    def path(cell: str) -> Path:
        return manifest.parent / Path(cell.strip().replace("\\", "/")).expanduser()

    def clip(row: dict[str, str]) -> Clip:
        if "motion" not in row:
            raise InputError("it names no motion")
        name = checked_name(row.get("name", path(row["motion"]).stem))
        if name.casefold() in taken:
            raise InputError(f"a second clip is called {name}; give it another in the column `name`")
        taken.add(name.casefold())
        reading: dict[str, Any] = {_NUMBERS[key]: number(key, row[key]) for key in _NUMBERS if key in row}
        reading |= {key: path(row[key]) for key in ("joint_map", "body_model", "corrections") if key in row}
        reading |= {key: row[key].lower().replace(",", ".") for key in ("up_axis", "units") if key in row}
        if reading.get("up_axis", "z") not in get_args(UpAxis):
            raise InputError(f"up_axis must be y or z, or one of x, -x, -y and -z, not {row['up_axis']!r}")
        objects, tracks = (tuple(path(each) for each in row.get(key, "").split("|") if each.strip()) for key in _LISTS)
        terrain = path(row["terrain"]) if "terrain" in row else None
        return Clip(name, path(row["motion"]), objects, terrain, reading | {"object_poses": tracks})

    return read_table(manifest, "manifest", _COLUMNS, clip)


def find_clips(source: Path, mesh_folder: Path | None, out: Path) -> list[Clip]:
    """Sorted by size, which brings clips of like length together."""
    if not source.exists():
        raise InputError(f"the folder or manifest {source} does not exist")
    if not source.is_dir() and source.suffix.lower() in READERS:
        raise InputError(f"{source} is one clip; give a folder, or a manifest in CSV")
    if not source.is_dir() and mesh_folder is not None:
        raise InputError("--meshes is for a folder of clips; a manifest names its meshes")
    clips = _in_folder(source, mesh_folder, out) if source.is_dir() else _in_manifest(source)
    return sorted(clips, key=lambda clip: clip.motion.stat().st_size if clip.motion.is_file() else 0)
