from dataclasses import replace

import jax
import numpy as np
import pytest
from helpers import box, job_for, mesh_of

from omni_jax import cache, retarget
from omni_jax.cache import kept_on_disk
from omni_jax.scene.surface import Surface
from omni_jax.solvers import chunks, traces


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "omni_jax/meshes"


def test_a_terrain_is_indexed_once_whatever_the_clip(walk, folder, monkeypatch):
    def surface(motion):
        return job_for(motion, terrain=mesh_of(box([2, -1, 0], [3, 1, 0.3]))).problem.obstacles[0].surface

    first = surface(walk)
    monkeypatch.setattr("omni_jax.scene.prepared.surface_tables", lambda *_: pytest.fail("indexed again"))
    again, other = surface(walk), surface(walk.resampled(20).mirrored())
    for name in Surface.__annotations__:
        np.testing.assert_array_equal(getattr(again, name), getattr(first, name), err_msg=name, strict=True)
    np.testing.assert_array_equal(other.cells, first.cells)


def test_other_inputs_and_damaged_files_are_worked_out_anew(folder):
    assert kept_on_disk(lambda: {"a": 1}, np.zeros(3)) == kept_on_disk(lambda: {"a": 2}, np.zeros(3)) == {"a": 1}
    (file,) = folder.iterdir()
    assert kept_on_disk(lambda: {"a": 3}, np.ones(3)) == {"a": 3}
    file.write_bytes(file.read_bytes()[:-40])
    assert kept_on_disk(lambda: {"a": 4}, np.zeros(3)) == kept_on_disk(lambda: {"a": 5}, np.zeros(3)) == {"a": 4}


def test_a_cache_that_cannot_be_written_is_done_without(folder):
    folder.parent.touch()
    assert [kept_on_disk(lambda n=n: {"a": n}, "same")["a"] for n in (1, 2)] == [1, 2]


def test_a_trace_is_kept_only_if_all_its_code_is_the_packages(walk):
    def own(frame, data, params):
        return frame.joints

    problem = job_for(walk).problem
    assert "omni_jax.terms.joint_limits._joints" in repr(traces._described(jax.tree.structure(problem)))
    with pytest.raises(traces._Foreign):
        traces._described(jax.tree.structure(replace(problem.terms[0], function=own)))


def test_a_kept_trace_is_not_traced_again(walk, walked, monkeypatch):
    """As in a new process, since the program that is in memory is put aside."""
    monkeypatch.setattr(chunks, "_program", chunks._program.__wrapped__)
    monkeypatch.setattr(chunks, "solve", lambda *_, **__: pytest.fail("traced again"))
    np.testing.assert_array_equal(retarget(walk).qpos, walked.qpos)


def test_the_cache_stays_within_its_size(folder, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 20_000)
    for number in range(5):
        kept_on_disk(lambda: {"a": np.zeros(1000)}, number)
    assert len(list(folder.iterdir())) == 2
