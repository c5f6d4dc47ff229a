"""COLMAP itself reconstructs a scene from annex_colmap's database, and the cameras are right.

usage: reconstruct_test.py ANNEX_COLMAP DEFAULT_DATA_FOLDER
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pycolmap

SKIPPED = 77


def true_rotations(scenes):
    rows = (line.split() for line in (scenes / "cameras.txt").read_text().splitlines())
    return {row[0]: np.array(row[7:16], float).reshape(3, 3) for row in rows}


def check(models, truth, images):
    (model,) = models.values()
    assert model.num_reg_images() == images
    assert model.num_points3D() > 600 * images, model.num_points3D()
    assert model.compute_mean_reprojection_error() < 0.5
    # All images must need the same rotation from the model's frame to the true one.
    frames = [
        truth[f"fountain/{image.name}"].T @ image.cam_from_world().matrix()[:, :3]
        for image in model.images.values()
    ]
    cosine = min((np.trace(frame @ frames[0].T) - 1) / 2 for frame in frames)
    assert cosine > np.cos(np.radians(1)), np.degrees(np.arccos(cosine))


def main():
    scenes = Path(os.environ.get("ANNEX_TEST_DATA", sys.argv[2])) / "scenes"
    if not scenes.exists():
        print("no scenes in ANNEX_TEST_DATA")
        return 1 if os.environ.get("ANNEX_REQUIRE_DATA") == "1" else SKIPPED
    pycolmap.logging.minloglevel = 2
    truth = true_rotations(scenes)
    files = sorted((scenes / "images/fountain").iterdir())
    counts = (5, 7) if os.environ.get("ANNEX_TEST_FULL") == "1" else (3, 4)
    with tempfile.TemporaryDirectory() as work:
        photos, database = Path(work, "photos"), Path(work, "database.db")
        photos.mkdir()
        # The mapper migrates the database, so the second round adds to the latest layout.
        for count in counts:
            for file in files[:count]:
                shutil.copyfile(file, photos / file.name)
            subprocess.run([sys.argv[1], photos, "-o", database, "--single-camera"], check=True)
            check(pycolmap.incremental_mapping(database, photos, work), truth, count)
        assert pycolmap.calibrate_view_graph(database)
        check(pycolmap.global_mapping(database, photos, work), truth, counts[-1])
    return 0


if __name__ == "__main__":
    sys.exit(main())
