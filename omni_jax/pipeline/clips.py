"""Which clips a batch has, and which meshes go with each: from a folder or from a manifest."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from omni_jax.errors import InputError
from omni_jax.motion.readers import READERS
from omni_jax.motion.skeletons import UpAxis
from omni_jax.results.dataset import INDEX
from omni_jax.results.index import checked_name
from omni_jax.tables import number, read_table

_MESH_SUFFIXES = (".obj", ".stl", ".ply", ".off", ".glb", ".gltf")
_OMOMO_ENDING = "_cleaned_simplified"
_COLUMNS = ("motion", "object", "terrain", "name", "human_height", "source_fps", "up_axis")


@dataclass(frozen=True)
class Clip:
    name: str
    """A relative path, which is also the clip's folder in the dataset."""
    motion: Path
    object: Path | None = None
    terrain: Path | None = None
    human_height: float | None = None
    source_fps: float | None = None
    up_axis: UpAxis | None = None
    meshes: tuple[Path, ...] | None = None
    """In a folder: the meshes whose names fit. Which is what depends on whether the clip tracks an object."""

    def with_meshes(self, tracks_object: bool) -> "Clip":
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
        return replace(self, object=object, terrain=terrain, meshes=None)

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

    def clip(row: dict[str, str]) -> Clip:
        if "motion" not in row:
            raise InputError("it names no motion")
        paths = {
            key: manifest.parent / Path(row[key].replace("\\", "/")).expanduser()
            for key in ("motion", "object", "terrain")
            if key in row
        }
        name = checked_name(row.get("name", paths["motion"].stem))
        if name.casefold() in taken:
            raise InputError(f"a second clip is called {name}; give it another in the column `name`")
        taken.add(name.casefold())
        axes: dict[str, UpAxis | None] = {"": None, "y": "y", "z": "z"}
        if (axis := row.get("up_axis", "").lower()) not in axes:
            raise InputError(f"up_axis must be y or z, not {row['up_axis']!r}")
        height, fps = (number(key, row[key]) if key in row else None for key in ("human_height", "source_fps"))
        return Clip(name, paths["motion"], paths.get("object"), paths.get("terrain"), height, fps, axes[axis])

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
