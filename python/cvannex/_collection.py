"""From a folder of photographs to a COLMAP database."""

import dataclasses
import mimetypes
import os
import pathlib
import warnings
from collections.abc import Sequence
from typing import Any

from . import _core
from ._arguments import checked, whole
from ._arrays import HOST, Array
from ._media import FrameReader, find_heif_library
from ._options import member
from ._progress import Meter, Progress

_Path = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True, eq=False)
class CollectionSummary:
    """What the database holds after `match_collection`."""

    images: list[str] = dataclasses.field(repr=False)
    verified_pairs: Array = dataclasses.field(repr=False)
    """A row per pair: two indices into `images`, and the number of matches."""
    groups: list[list[int]] = dataclasses.field(repr=False)
    """The images that verified pairs connect, largest group first."""
    keypoints: int
    tried_pairs: int
    new_images: int
    new_pairs: int
    warnings: list[str]
    """What was left out and why."""
    cameras: int
    guessed_focal_lengths: int
    gps_positions: int
    still_pairs: int
    """Verified pairs between which nothing has moved."""
    backdrop_pairs: int
    """Verified pairs whose still matches were left out for the moving ones."""


def paths_of(given: _Path | Sequence[_Path]) -> list[pathlib.Path]:
    return [
        pathlib.Path(path) for path in ([given] if isinstance(given, str | os.PathLike) else given)
    ]


def reader_of(videos: Sequence[pathlib.Path]) -> FrameReader:
    """The decoder would take a photograph for a video of one frame, and lose its EXIF."""
    for path in videos:
        kind = mimetypes.guess_type(path.name)[0] or ""
        if path.is_dir() or kind.startswith("image/") and kind != "image/gif":
            raise ValueError(
                f"{path}: is not a video; give either videos, or one folder that holds all the photographs"
            )
    return FrameReader()


@checked
def collection_options(
    *,
    masks: _Path = "",
    camera: str = "SIMPLE_RADIAL",
    single_camera: bool = False,
    camera_per_folder: bool = False,
    camera_per_image: bool = False,
    overwrite: bool = False,
    max_image_size: int = 3200,
    max_features: int = 8192,
    exhaustive: bool = False,
    all_pairs: bool = False,
    sequential: int = 0,
    neighbours: int = 0,
    pairs: _Path = "",
    guided: bool = True,
    tensor: bool = False,
    devices: Sequence[int] = (),
    memory: int = 4096,
    jpeg_decoder: str = "auto",
    **unknown: Any,
) -> _core.CollectionOptions:
    if unknown:
        raise TypeError(f"there is no option {', '.join(unknown)}")
    find_heif_library()
    options = _core.CollectionOptions()
    options.camera, options.single_camera = str(camera), single_camera
    options.camera_per_folder, options.camera_per_image = camera_per_folder, camera_per_image
    options.overwrite = overwrite
    options.max_image_size, options.max_features = max_image_size, max_features
    options.all_pairs = exhaustive or all_pairs
    options.sequential, options.neighbours = sequential, neighbours
    options.guided, options.tensor = guided, tensor
    options.devices, options.memory = [whole(each, "a device") for each in devices], memory
    options.jpeg_decoder = member(_core.JpegDecoder, jpeg_decoder, "jpeg_decoder")
    options.set_paths(os.fspath(masks), os.fspath(pairs))
    return options


@checked
def match_collection(
    folder: _Path, database: _Path, *, progress: Progress = None, **options: Any
) -> CollectionSummary:
    """Adds the photographs of `folder`, their features and their verified matches to `database`.

    The options are those of the program annex_colmap, such as `masks`, `camera`, `single_camera`,
    `max_features`, `exhaustive` and `sequential`; `memory` is in MiB. However the call ends, by Ctrl-C
    too, the database is valid and the same call goes on from there. A photograph that is left out is
    named in a warning.
    """
    with Meter(progress) as meter:
        made = _core.match_collection(
            os.fspath(folder), os.fspath(database), collection_options(**options), meter
        )
    summary = CollectionSummary(
        [os.fsdecode(name) for name in made.images],
        HOST.give_rows(made.verified_pairs(), 3, "int32"),
        made.groups,
        made.keypoints,
        made.tried_pairs,
        made.new_images,
        made.new_pairs,
        [os.fsdecode(warning) for warning in made.warnings],
        made.cameras,
        made.guessed_focal_lengths,
        made.gps_positions,
        made.still_pairs,
        made.backdrop_pairs,
    )
    for warning in summary.warnings:
        warnings.warn(warning, stacklevel=2)
    return summary


@checked
def extract_frames(
    videos: _Path | Sequence[_Path], folder: _Path, *, count: int = 0, progress: Progress = None
) -> list[str]:
    """Writes sharp frames of the videos to `folder`, chosen by how far the view has moved.

    With `count`, that many are chosen. Returns their names.
    """
    paths = paths_of(videos)
    with Meter(progress) as meter:
        names = _core.extract_frames(paths, reader_of(paths), os.fspath(folder), count, meter)
    return [os.fspath(name) for name in names]
