"""The programs that pip installs."""

import signal
import sys

from . import _core
from ._media import FrameReader, find_heif_library


def _arguments() -> list[str]:
    # The programs may be ended at any moment, so Ctrl-C need not wait for them.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    find_heif_library()
    return sys.argv


def colmap() -> int:
    return _core.run_colmap(_arguments(), FrameReader())


def reconstruct() -> int:
    return _core.run_reconstruct(_arguments(), FrameReader())
