import jax
import numpy as np
import pytest
import trimesh
from helpers import box, mesh_of
from hypothesis import given
from hypothesis import strategies as st

from omni_jax.geometry.vectors import Vec3
from omni_jax.scene.indexing import index_surface
from omni_jax.scene.meshes import clean_mesh, load_mesh
from omni_jax.scene.surface import nearest


def _distances(mesh, points, on_ground=False):
    return np.asarray(jax.jit(nearest)(index_surface(mesh, on_ground), Vec3.of(np.transpose(points))).distance)


@given(seed=st.integers(0, 2**32 - 1))
def test_faces_point_outward_however_they_were_wound(seed):
    ball = trimesh.creation.icosphere(1)
    flip = np.random.default_rng(seed).random(len(ball.faces)) < 0.5
    mesh = clean_mesh(ball.vertices + 5, np.where(flip[:, None], ball.faces[:, ::-1], ball.faces))
    assert ((mesh.triangles[:, 0] - 5) * mesh.normals).sum(axis=1).min() > 0


def test_an_open_floor_faces_up():
    mesh = clean_mesh([[0, 0, 0.2], [1, 0, 0.2], [1, 1, 0.4], [0, 1, 0.4]], [[0, 2, 1], [0, 3, 2]])
    assert (mesh.normals[:, 2] > 0).all()
    np.testing.assert_array_equal(_distances(mesh, [[0.5, 0.5, 0.25], [0.5, 0.5, 0.35]], True) > 0, [False, True])


@pytest.mark.parametrize("suffix", ["obj", "stl", "ply", "glb", "off"])
def test_every_mesh_format_gives_the_same_closed_solid(tmp_path, suffix):
    box([0, 0, 0], [1, 2, 3]).export(tmp_path / f"a.{suffix}")
    mesh = load_mesh(tmp_path / f"a.{suffix}")
    assert (len(mesh.vertices), len(mesh.faces), set(mesh.parts)) == (8, 12, {1})
    np.testing.assert_allclose(mesh.centre, [0.5, 1, 1.5])


def test_signed_distance_is_exact_near_a_torus_and_within_a_cell_further_off(random):
    torus = trimesh.creation.torus(0.2, 0.06, major_sections=96, minor_sections=48)
    points = torus.vertices[random.integers(len(torus.vertices), size=2000)] + random.normal(0, 0.004, (2000, 3))
    expected = np.hypot(np.hypot(*points[:, :2].T) - 0.2, points[:, 2]) - 0.06
    errors = np.abs(_distances(mesh_of(torus), points) - expected)
    assert errors[np.abs(expected) < 0.004].max() < 5e-4
    assert errors.max() < index_surface(mesh_of(torus), on_ground=False).spacing


def test_inside_any_of_two_overlapping_boxes_is_inside(random):
    bounds = np.array([[[0, 0, 0], [1, 1, 0.3]], [[0.5, 0.2, 0], [1.4, 0.8, 0.6]]])
    points = random.uniform([0.4, 0.1, 0.25], [0.6, 0.3, 0.35], (3000, 3))
    depth = np.minimum(points[:, None] - bounds[:, 0], bounds[:, 1] - points[:, None]).min(axis=2).max(axis=1)
    distances = _distances(mesh_of(*(box(*each) for each in bounds)), points, on_ground=True)
    assert (distances[(depth > 1e-3) & (depth < 0.02)] < 0).all()
    assert (distances[depth < -1e-3] > 0).all()


def test_terrain_never_pushes_out_through_its_bottom():
    (distance,) = _distances(mesh_of(box([0, 0, 0], [1, 1, 0.5])), [[0.1, 0.5, 0.01]], on_ground=True)
    assert distance == pytest.approx(-0.1, abs=1e-4)


@pytest.mark.parametrize("name", ["largebox", "woodchair"])
def test_fins_of_a_real_scan_make_nothing_solid_outside_it(data, random, name):
    mesh = load_mesh(data / f"scenes/{name}.obj")
    points = random.uniform(-0.7, 0.7, (20000, 3))
    hull = trimesh.Trimesh(mesh.vertices, mesh.faces).convex_hull
    outside = (points @ hull.face_normals.T - (hull.triangles[:, 0] * hull.face_normals).sum(axis=1)).max(axis=1) > 5e-3
    assert _distances(mesh, points[outside]).min() > 0


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: f"# café\n{text}".replace("\n", "\r\n").encode("cp1252"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace(" ", "\t").encode(),
        lambda text: text.replace("\n", "\n  ").replace("v ", "v  ").encode(),
        lambda text: f"mtllib missing.mtl\nusemtl a\n{text}".encode(),
    ],
)
def test_an_obj_as_other_programs_save_it_is_the_same_mesh(tmp_path, resave):
    text = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 2 3 4\nf 3 1 4\n"
    (tmp_path / "a.obj").write_text(text)
    (tmp_path / "b.OBJ").write_bytes(resave(text))
    np.testing.assert_array_equal(*(load_mesh(tmp_path / name).triangles for name in ("a.obj", "b.OBJ")))
