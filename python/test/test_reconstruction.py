import fractions
import pathlib
import shutil
import subprocess
import sys

import av
import cv2
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.spatial.transform import Rotation

import cvannex

SIZE, FOCAL = (320, 240), 280


def view(step):
    """From inside the corner of three painted walls."""
    paint = gaussian_filter(np.random.default_rng(1).normal(size=(3, 400, 400)), (0, 1.6, 1.6))
    centre = np.array([2 + 0.12 * step, 3 - 0.12 * step, 1.5 + 0.2 * np.sin(step)])
    ahead = np.array([0.2 * np.cos(step), 0, 0.6]) - centre
    right = np.cross(ahead, [0, 0, 1])
    axes = np.array([right, np.cross(ahead, right), ahead])
    axes /= np.linalg.norm(axes, axis=1)[:, None]
    y, x = np.indices(SIZE[::-1]) + 0.5
    rays = np.dstack([x - SIZE[0] / 2, y - SIZE[1] / 2, 0 * x + FOCAL]) @ axes
    lengths = np.where(rays < 0, -centre / rays, np.inf)
    wall = lengths.argmin(2)
    hit = centre + rays * lengths.min(2)[..., None]
    places = [80 * np.take_along_axis(hit, (wall[..., None] + k) % 3, 2)[..., 0] for k in (1, 2)]
    grey = 128 + 300 * map_coordinates(paint, [wall, *places], order=1, mode="mirror")
    return np.clip(grey[..., None] * [1, 0.8, 0.4], 0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "walk.mp4"
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", 5, width=SIZE[0], height=SIZE[1], bit_rate=10**7)
        for step in range(8):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(view(step), "rgb24")))
        container.mux(stream.encode())
    return path


def test_a_video_gives_arrays_that_agree(video, tmp_path):
    scene = cvannex.reconstruct(video, tmp_path, frames=6)
    assert len(scene.names) == 6 and not scene.left_out and scene.origin is None
    assert all((tmp_path / "images" / name).exists() for name in scene.names)
    assert np.allclose(scene.intrinsics[:, 0, 0], FOCAL, rtol=0.03)
    matrices = scene.world_to_camera
    assert np.allclose(
        matrices[:, :3, :3], Rotation.from_rotvec(scene.poses[:, :3].copy()).as_matrix()
    )
    image, point = scene.observations.T
    seen = (scene.intrinsics @ matrices[:, :3])[image] @ np.c_[scene.points[point], 0 * point + 1][
        ..., None
    ]
    assert np.abs(seen[:, :2, 0] / seen[:, 2] - scene.pixels).mean() < 0.3
    red, _, blue = scene.colours.mean(0)
    assert red > 2 * blue

    mapped = cvannex.Mapper().run(tmp_path / "distorted/database.db", tmp_path / "again")
    assert np.array_equal(mapped.points, scene.models[0].points)
    assert (tmp_path / "again/0/points3D.bin").exists()
    adjusted = cvannex.bundle_adjust(
        mapped.cameras,
        mapped.poses,
        mapped.points,
        mapped.observations,
        mapped.pixels,
        image_cameras=mapped.image_cameras,
    )
    assert adjusted.costs[-1] > 0.8 * adjusted.costs[0]


def test_errors_name_the_cause(video, tmp_path):
    with pytest.raises(ValueError, match="only one view"):
        cvannex.reconstruct(video, tmp_path / "a", frames=1)
    with pytest.raises(ValueError, match="not a video"):
        cvannex.reconstruct(__file__, tmp_path / "b")
    with pytest.raises(ValueError, match="one folder that holds all the photographs"):
        cvannex.reconstruct(["a.JPG", "b.JPG"], tmp_path / "b")
    with pytest.raises(FileNotFoundError):
        cvannex.reconstruct(tmp_path / "missing.mp4", tmp_path / "c")
    with pytest.raises(TypeError, match="colour"):
        cvannex.reconstruct(video, tmp_path / "d", colour=True)


def test_frames_get_square_pixels(tmp_path):
    with av.open(tmp_path / "wide.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 5, width=240, height=240)
        stream.codec_context.sample_aspect_ratio = fractions.Fraction(4, 3)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(view(0)[:, :240].copy(), "rgb24")))
        container.mux(stream.encode())
    (name,) = cvannex.extract_frames(tmp_path / "wide.mp4", tmp_path)
    assert cv2.imread(str(tmp_path / name)).shape == (240, 320, 3)


def command(name, *arguments):
    """As the script that pip installs, which is used if it is there."""
    installed = pathlib.Path(sys.executable).with_name(f"annex_{name}")
    script = f"import sys, cvannex._commands as c; sys.exit(c.{name}())"
    start = [installed] if installed.exists() else [sys.executable, "-c", script]
    return subprocess.run([*start, *arguments], capture_output=True, text=True)


def test_the_commands_read_video(video, tmp_path):
    ran = command("reconstruct", video, "-o", tmp_path / "scene", "--frames", "4")
    assert ran.returncode == 0 and "4 of 4 photographs" in ran.stdout
    ran = command("colmap", video, "-o", tmp_path / "a.db", "--frames", "3")
    assert ran.returncode == 0 and "frames: 3 of 8" in ran.stdout
    ran = command("colmap", shutil.copy(video, tmp_path / "b.mp4"), "-o", tmp_path / "b.db")
    assert ran.returncode == 1 and "is no frame of these videos" in ran.stderr
    assert command("reconstruct", "--nonsense").returncode == 2


@pytest.mark.skipif(not shutil.which("heif-enc"), reason="heif-enc is not installed")
def test_the_commands_read_heic(tmp_path):
    (tmp_path / "photos").mkdir()
    picture = pathlib.Path(__file__).parents[2] / "data/shapes.png"
    subprocess.run(["heif-enc", picture, "-o", tmp_path / "photos/a.heic"], check=True)
    assert "images: 1," in command("colmap", tmp_path / "photos", "-o", tmp_path / "a.db").stdout
