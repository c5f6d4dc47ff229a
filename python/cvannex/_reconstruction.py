"""From a video, photographs or a database to cameras, points and a dataset."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from ._arguments import checked
from ._arrays import HOST, Array
from ._bundle import Camera
from ._collection import _Path, collection_options, paths_of, reader_of
from ._progress import Meter, Progress


class Model:
    """Images and points, in the form that `bundle_adjust` takes. +z is up."""

    names: list[str]
    cameras: list[Camera]
    image_cameras: Array
    """For each image an index into `cameras`."""
    poses: Array
    """A row per image: OpenCV's rvec and tvec, from the world to the camera."""
    points: Array
    colours: Array
    """Red, green and blue of each point; grey if no photograph was read."""
    errors: Array
    """The mean of each point, in pixels."""
    observations: Array
    """A row per observation: the indices of an image and a point."""
    pixels: Array
    """Of each observation. The first pixel's centre is at (0.5, 0.5)."""
    origin: tuple[float, float, float] | None
    """Latitude, longitude and altitude, if the model is in metres east, north and up from there."""

    def __init__(self, model: _core.Model) -> None:
        cameras, arrays = model.arrays()
        self.names = [os.fsdecode(name) for name in model.names()]
        self.cameras = [Camera(*camera.fields()) for camera in cameras]
        self.image_cameras = HOST.give_rows(arrays[0], 1, "int32")[:, 0]
        self.poses = HOST.give_rows(arrays[1], 6, "float64")
        self.points = HOST.give_rows(arrays[2], 3, "float64")
        self.colours = HOST.give_rows(arrays[3], 3, "uint8")
        self.errors = HOST.give_rows(arrays[4], 1, "float64")[:, 0]
        self.observations = HOST.give_rows(arrays[5], 2, "int32")
        self.pixels = HOST.give_rows(arrays[6], 2, "float64")
        self.origin = model.origin()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self.names)} images and {len(self.points)} points>"

    @property
    def intrinsics(self) -> Array:
        """The 3 x 3 camera matrix of each image."""
        matrices = []
        for camera in self.cameras:
            skip = 0 if camera.model in ("SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL") else 1
            fy, cx, cy = camera.parameters[skip : skip + 3]
            matrices.append([[camera.parameters[0], 0, cx], [0, fy, cy], [0, 0, 1]])
        return np.array(matrices)[self.image_cameras]

    @property
    def world_to_camera(self) -> Array:
        """The 4 x 4 matrix of each pose, with OpenCV's axes: y down and z ahead."""
        turns = np.linalg.norm(self.poses[:, :3], axis=1)[:, None, None] / np.pi
        skew = np.cross(np.eye(3), self.poses[:, None, :3])
        matrices = np.tile(np.eye(4), (len(self.poses), 1, 1))
        matrices[:, :3, :3] += np.sinc(turns) * skew + np.sinc(turns / 2) ** 2 / 2 * (skew @ skew)
        matrices[:, :3, 3] = self.poses[:, 3:]
        return matrices


class Reconstruction(Model):
    """The largest model, in terms of the undistorted images if those were written."""

    models: list[Model]
    """All, in terms of the original photographs, the largest first."""
    left_out: dict[str, str]
    """The reason for each photograph that is in no model."""

    def __init__(self, scene: _core.ReconstructedScene) -> None:
        models = scene.models
        super().__init__(scene.dataset if scene.dataset.names() else models[0])
        self.models = [Model(model) for model in models]
        self.left_out = {
            os.fsdecode(name): os.fsdecode(reason) for name, reason in scene.left_out()
        }


class Mapper:
    """Finds the models in a COLMAP database. `hold_cameras` keeps its cameras exactly."""

    def __init__(self, *, hold_cameras: bool = False) -> None:
        self.hold_cameras = hold_cameras

    @checked
    def run(
        self, database: _Path, folder: _Path | None = None, *, progress: Progress = None
    ) -> Reconstruction:
        """Only reads the database. With `folder`, it writes the models to 0, 1 and so on there.

        Raises ValueError, with the cause, if the photographs give no model.
        """
        with Meter(progress) as meter:
            scene = _core.map_database(os.fspath(database), bool(self.hold_cameras), meter)
        if folder is not None:
            scene.write(os.fspath(folder))
        return Reconstruction(scene)


@checked
def reconstruct(
    source: _Path | Sequence[_Path],
    folder: _Path,
    *,
    images: bool = True,
    frames: int = 0,
    photographs: _Path = "",
    hold_cameras: bool = False,
    progress: Progress = None,
    **options: Any,
) -> Reconstruction:
    """Does what the program annex_reconstruct does: writes a dataset for trainers to `folder`.

    `source` is one or more videos, a folder of photographs, or a database, whose photographs may be named.
    `images=False` stops at the models. The other options are those of `match_collection`. It warns if under
    half of the photographs are in the largest model, and raises ValueError if they give no model.
    """
    paths = paths_of(source)
    are_videos = len(paths) != 1 or not (paths[0].is_dir() or _core.is_database(paths[0]))
    with Meter(progress) as meter:
        scene = _core.reconstruct(
            paths,
            reader_of(paths) if are_videos else None,
            os.fspath(folder),
            collection_options(**options),
            hold_cameras,
            frames,
            images,
            os.fspath(photographs),
            meter,
        )
    for warning in [*map(os.fsdecode, scene.warnings), scene.advice]:
        if warning:
            warnings.warn(warning, stacklevel=3)
    return Reconstruction(scene)
