"""Asking for variants, and the axes that they are stretched along."""

from itertools import islice

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from omni_jax import InputError, Ranges, Variant, grid, load_variants
from omni_jax.problem.variants import PARAMETERS, parse_grid, requests
from omni_jax.scene.axes import object_axes, ordered, stretch_along


def _first(count, seed, ranges=None):
    return [next(draw.attempts(clip=0)) for draw in requests(count, ranges or Ranges(), seed, mirror=False)]


@given(st.integers(-(2**70), 2**70), st.floats(0.5, 2), st.floats(0.5, 2))
def test_draws_stay_in_their_ranges_and_depend_on_the_seed_and_not_the_count(seed, a, b):
    ranges = Ranges(object_size=(min(a, b), max(a, b)), object_height=(1, 1))
    drawn = _first(8, seed, ranges)
    assert drawn[:3] == _first(3, seed, ranges) != _first(3, seed + 1, ranges)
    assert all(ranges.of(n)[0] <= getattr(each, n) <= ranges.of(n)[1] for each in drawn for n in PARAMETERS)
    assert {each.object_height for each in drawn} == {1}


def test_the_default_ranges_are_filled_evenly_and_independently():
    (draw,) = requests(1, Ranges(), 0, mirror=False)
    names = ["forward", "left", "yaw", "object_depth", "object_width", "object_height", "terrain_height"]
    values = np.array([[getattr(each, name) for name in names] for each in islice(draw.attempts(clip=0), 2000)])
    shares = (values - [0, 0, 0, 1, 1, 1, 1]) / [0.2, 0.2, 45, 0.2, 0.2, 0.2, 0.2]
    np.testing.assert_allclose(np.percentile(shares, [0, 25, 75, 100], axis=0).T, [[-1, -0.5, 0.5, 1]] * 7, atol=0.06)
    np.testing.assert_allclose(np.corrcoef(shares.T), np.eye(7), atol=0.08)


def test_a_grid_has_every_combination():
    expected = [Variant(yaw=yaw, object_height=height) for yaw in (-45, 45) for height in (0.9, 1, 1.1)]
    assert grid(yaw=[-45, 45], object_height=[0.9, 1, 1.1]) == expected
    assert parse_grid(["yaw=-45,45", "object-height=.9,1,1.1"]) == expected


@pytest.mark.parametrize(
    "text",
    [
        "forward,yaw,mirrored\n0.1,,false\n,-30,true\n",
        '\ufeff\r\n"Forward";"Yaw";"Mirrored";\r\n0,1;0;FALSE;\r\n;;;\r\n0; -30 ;TRUE;\r\n',
        "mirrored\tyaw\tforward\tnotes\nno\t0\t1e-1\ta step away\n1\t-30",
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert load_variants(tmp_path / "a.csv") == [Variant(forward=0.1), Variant(yaw=-30, mirrored=True)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a header"),
        ("height\n1.1", "no column 'height'"),
        ("yaw,yaw\n1,2", "given twice"),
        ("yaw\n10\nten", "line 3: yaw must be a number, not 'ten'"),
        ("forward\n0,1", "line 2: it has a cell that is under no column"),
        ("object_height\n120", "from 0.5 to 2"),
        ("left\nnan", "from -2 to 2"),
        ("mirrored\nperhaps", "true or false"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_variants(tmp_path / "a.csv")


def test_bad_ranges_and_vast_grids_are_refused():
    with pytest.raises(InputError, match="the least first"):
        Ranges(yaw=(10, -10))
    with pytest.raises(InputError, match="100,000"):
        grid(**dict.fromkeys(["forward", "left", "yaw"], np.linspace(0, 1, 1000)))


@given(st.integers(0, 10**6), st.floats(0, 30))
def test_a_box_at_any_slant_in_its_file_stays_a_box_even_if_it_leans(seed, lean):
    turn = Rotation.random(random_state=seed)
    points = turn.apply(np.array(trimesh.creation.box([0.3, 0.45, 0.6]).vertices))
    up = turn.apply(Rotation.from_euler("x", lean * (lean < 4 or lean > 12), degrees=True).apply([0, 0, 1]))
    stretch = stretch_along(ordered(object_axes(points, up), turn.apply([1, 0.2, 0]), up), (0.8, 1.1, 1.2))
    np.testing.assert_allclose(np.abs(turn.inv().apply(points @ stretch)), [[0.12, 0.2475, 0.36]] * 8, atol=1e-6)


def test_a_shape_that_is_no_box_is_stretched_so_that_it_still_stands():
    tripod = np.array([[0.3, 0, 0], [-0.15, 0.26, 0], [-0.15, -0.26, 0], [0.02, 0.01, 0.9], [0, 0, 0.9]])
    up = np.array([0.0, 0, 1])
    stretch = stretch_along(ordered(object_axes(tripod, up), np.array([1.0, 0, 0]), up), (0.8, 1.2, 1.1))
    np.testing.assert_allclose((tripod @ stretch)[:, 2], 1.1 * tripod[:, 2], atol=1e-3)
