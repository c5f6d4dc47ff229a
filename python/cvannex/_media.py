"""Video and HEIC, through the decoders that PyPI's packages av and pi-heif hold."""

import functools
import importlib.metadata
import os
import pathlib
import warnings
from collections.abc import Iterator

import numpy as np

from . import _core
from ._arrays import HOST, Array


@functools.cache
def find_heif_library() -> None:
    """Without pi-heif's own copy, the system's libheif is used."""
    for package in importlib.metadata.distributions(name="pi_heif"):
        for file in package.files or ():
            if file.name.startswith("libheif"):
                importlib.import_module("pi_heif")  # which loads the decoder that it needs
                _core.use_heif_library(str(file.locate()))


def _frames_of(path: pathlib.Path) -> Iterator[Array]:
    """Upright, in BGR and with square pixels. It yields none if the file is no video."""
    import av

    complaint = ""
    count = 0
    # An open file cannot be taken for a URL, and a playlist in it may name only other files.
    with path.open("rb") as file:
        try:
            with av.open(file, "r", options={"protocol_whitelist": "file"}) as container:
                for stream in container.streams.video[:1]:
                    stream.codec_context.thread_type = "AUTO"
                    aspect = float(stream.sample_aspect_ratio or 1)
                    aspect = aspect if 0.25 <= aspect <= 4 else 1
                    for packet in container.demux(stream):
                        try:
                            frames = packet.decode()
                        except av.InvalidDataError as error:
                            complaint, frames = str(error.strerror), []
                        for frame in frames:
                            count += 1
                            pixels = frame.to_ndarray(
                                format="bgr24",
                                width=round(frame.width * max(aspect, 1)),
                                height=round(frame.height / min(aspect, 1)),
                            )
                            yield np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))
        except av.FFmpegError as error:
            complaint = str(error.strerror)
    if complaint and count:
        warnings.warn(
            f"{os.fspath(path)!r} is damaged, so frames may be missing or spoilt ({complaint})",
            stacklevel=1,
        )


class FrameReader:
    """Gives the native code a video's first or next frame, which is empty at the end."""

    _frames: Iterator[Array]

    def __call__(self, path: str | os.PathLike[str], restarts: bool) -> _core.Array:
        if restarts:
            self._frames = _frames_of(pathlib.Path(path))
        return HOST.take(next(self._frames, None), "a frame", ("uint8",), channels=True)
