"""From a folder of photographs to a COLMAP database."""

import dataclasses
import os
import warnings
from collections.abc import Sequence

from . import _core
from ._arrays import HOST, Array
from ._options import choice
from ._progress import Meter, Progress

_Path = str | os.PathLike[str]
_STAGES = "photographs read", "photographs indexed", "pairs matched"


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


def match_collection(
    folder: _Path,
    database: _Path,
    *,
    masks: _Path = "",
    camera: str = "SIMPLE_RADIAL",
    single_camera: bool = False,
    max_image_size: int = 3200,
    max_features: int = 8192,
    all_pairs: bool = False,
    sequential: int = 0,
    neighbours: int = 0,
    pairs: _Path = "",
    guided: bool = True,
    tensor: bool = False,
    devices: Sequence[int] = (),
    memory: int = 4096,
    jpeg_decoder: str = "auto",
    progress: Progress = None,
) -> CollectionSummary:
    """Adds the photographs of `folder`, their features and their verified matches to `database`.

    The options are those of the program annex_colmap; `memory` is in MiB. However the call ends,
    by Ctrl-C too, the database is valid and the same call goes on from there. A photograph that is
    left out is named in a warning.
    """
    options = _core.CollectionOptions()
    options.camera, options.single_camera = camera, single_camera
    options.max_image_size, options.max_features = max_image_size, max_features
    options.all_pairs, options.sequential, options.neighbours = all_pairs, sequential, neighbours
    options.guided, options.tensor = guided, tensor
    options.devices, options.memory = list(devices), memory
    decoder = choice(jpeg_decoder, ("auto", "nvjpeg", "cpu"), "jpeg_decoder")

    def report(done: int, total: int, stage: float) -> bool:
        meter.unit = _STAGES[int(stage)]
        return meter(done, total)

    with Meter(progress, _STAGES[0]) as meter:
        made = _core.match_collection(folder, database, options, masks, pairs, decoder, report)
    summary = CollectionSummary(
        [os.fsdecode(name) for name in made.images],
        HOST.give_rows(made.verified_pairs(), 3, "int32"),
        made.groups,
        made.keypoints,
        made.tried_pairs,
        made.new_images,
        made.new_pairs,
        [os.fsdecode(warning) for warning in made.warnings],
    )
    for warning in summary.warnings:
        warnings.warn(warning, stacklevel=2)
    return summary
