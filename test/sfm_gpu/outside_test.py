"""Checks annex_reconstruct's files with other programs' readers, on a real capture.

usage: outside_test.py ANNEX_RECONSTRUCT DEFAULT_DATA_FOLDER
"""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pycolmap

SKIPPED = 77


def degrees_of(rotation):
    return np.degrees(np.arccos(min((np.trace(rotation) - 1) / 2, 1)))


def check_poses(model, scenes):
    rows = (line.split() for line in (scenes / "cameras.txt").read_text().splitlines())
    truth = {row[0]: np.array(row[7:19], float) for row in rows}
    for a, b in itertools.combinations(model.images.values(), 2):
        found = (b.cam_from_world() * a.cam_from_world().inverse()).matrix()
        first, second = (truth[f"fountain/{image.name}"] for image in (a, b))
        turn = second[:9].reshape(3, 3) @ first[:9].reshape(3, 3).T
        shift = second[9:] - turn @ first[9:]
        cosine = shift @ found[:, 3] / np.linalg.norm(shift) / np.linalg.norm(found[:, 3])
        assert degrees_of(found[:, :3] @ turn.T) < 0.5
        assert cosine > np.cos(np.radians(1))


def check_transforms(scene, model):
    """Follows nerfstudio's conventions, and must arrive at COLMAP's keypoints."""
    transforms = json.loads((scene / "transforms.json").read_text())
    body = (scene / transforms["ply_file_path"]).read_bytes().split(b"end_header\n")[1]
    vertices = np.frombuffer(body, [("place", "<f4", 3), ("normal", "<f4", 3), ("colour", "u1", 3)])
    rows = {point: row for row, point in enumerate(sorted(model.points3D))}
    assert len(vertices) == len(rows)
    for frame in transforms["frames"]:
        camera = transforms | frame
        image = model.find_image_with_name(Path(frame["file_path"]).name)
        seen = vertices[[rows[keypoint.point3D_id] for keypoint in image.points2D]]
        to_camera = np.linalg.inv(frame["transform_matrix"])
        x, y, z = (seen["place"] @ to_camera[:3, :3].T + to_camera[:3, 3]).T
        pixels = np.c_[
            camera["cx"] + camera["fl_x"] * x / -z, camera["cy"] - camera["fl_y"] * y / -z
        ]
        assert np.abs(pixels - [keypoint.xy for keypoint in image.points2D]).mean() < 0.4
        picture = pycolmap.Bitmap.read(scene / frame["file_path"], True).to_array()
        assert picture.shape == (camera["h"], camera["w"], 3)
        cols, lines = np.clip(pixels, 0, [camera["w"] - 1, camera["h"] - 1]).astype(int).T
        assert np.abs(picture[lines, cols].astype(int) - seen["colour"]).mean() < 10


def check_report(scene):
    model = pycolmap.Reconstruction(scene / "distorted/sparse/0")
    for row in json.loads((scene / "report.json").read_text())["inputs"]:
        image = model.find_image_with_name(row["name"])
        misses = [
            image.project_point(model.points3D[keypoint.point3D_id].xyz) - keypoint.xy
            for keypoint in image.get_observation_points2D()
        ]
        assert row["points"] == len(misses)
        assert abs(row["error"] - np.linalg.norm(misses, axis=1).mean()) < 1e-3


def main():
    scenes = Path(os.environ.get("ANNEX_TEST_DATA", sys.argv[2])) / "scenes"
    if not scenes.exists():
        print("no scenes in ANNEX_TEST_DATA")
        return 1 if os.environ.get("ANNEX_REQUIRE_DATA") == "1" else SKIPPED
    with tempfile.TemporaryDirectory() as work:
        photos, scene = Path(work, "photos"), Path(work, "scene")
        photos.mkdir()
        for file in sorted((scenes / "images/fountain").iterdir())[:6]:
            shutil.copyfile(file, photos / file.name)
        subprocess.run([sys.argv[1], photos, "-o", scene], check=True)
        for folder in ("distorted/sparse/0", "sparse/0"):
            model = pycolmap.Reconstruction(scene / folder)
            stored = model.compute_mean_reprojection_error()
            model.update_point_3d_errors()
            assert abs(model.compute_mean_reprojection_error() - stored) < 1e-3
            assert stored < 0.4 and model.num_reg_images() == 6 and model.num_points3D() > 5000
            check_poses(model, scenes)
        check_transforms(scene, model)
        check_report(scene)
    return 0


if __name__ == "__main__":
    sys.exit(main())
