"""Runs the Python examples of the manual, each page's in one script."""

import importlib.util
import pathlib
import re
import subprocess
import sys

import pytest
from test_reconstruction import view

import cvannex

ROOT = pathlib.Path(__file__).resolve().parents[2]
SURROUNDINGS = 'import cv2\nimage = cv2.imread("photos/a.jpg")\n'


@pytest.mark.parametrize("page", ["README.md", "doc/python.md"])
def test_examples(page, tmp_path, image):
    cv2 = pytest.importorskip("cv2")
    pytest.importorskip("dask.distributed")
    (tmp_path / "photos").mkdir()
    cv2.imwrite(str(tmp_path / "photos/a.jpg"), image[:, :280])
    cv2.imwrite(str(tmp_path / "photos/b.jpg"), image[16:, 32:])
    (tmp_path / "walk").mkdir()
    for step in range(4):
        cv2.imwrite(str(tmp_path / f"walk/{step}.png"), view(2 * step))
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    missing = ["import torch"] * (cvannex.device_count() == 0)
    missing += ["import stitching"] * (importlib.util.find_spec("stitching") is None)
    runnable = [block for block in blocks if not any(line in block for line in missing)]
    assert runnable
    subprocess.run(
        [sys.executable, "-c", SURROUNDINGS + "".join(runnable)], cwd=tmp_path, check=True
    )
