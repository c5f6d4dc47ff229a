"""Gives the image programs files as people have them. The programs must be on the PATH."""

import fractions
import pathlib
import re
import shutil
import socket
import subprocess

import av
import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

DATA = pathlib.Path(__file__).resolve().parents[2] / "data"
SCENE = cv2.imread(str(DATA / "shapes.png"), cv2.IMREAD_GRAYSCALE)
SMALL = SCENE[:120, :160]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def save(name, pixels, **options):
    Image.fromarray(pixels).save(name, **options)
    return name


def keypoints_of(name):
    run("annex_sift", name, "-o", "out.npz")
    return np.load("out.npz")["keypoints"]


def cut(name, share):
    whole = pathlib.Path(name).read_bytes()
    pathlib.Path(name).write_bytes(whole[: int(share * len(whole))])


def test_npz_holds_what_yaml_does():
    pathlib.Path("in").mkdir()
    save("in/a.png", SMALL)
    save("in/blank.png", 0 * SMALL)
    run("annex_sift", "in", "-o", "out", "--bytes")
    run("annex_sift", "in", "-o", "out", "--bytes", "--format", "npz")
    arrays, storage = np.load("out/a.png.npz"), cv2.FileStorage("out/a.png.yml", 0)
    assert arrays["formatVersion"] == 1 and arrays["imageSize"].tolist() == [160, 120]
    assert_array_equal(arrays["descriptors"], storage.getNode("descriptors").mat(), strict=True)
    last = storage.getNode("keypoints").at(len(arrays["keypoints"]) - 1)
    expected = np.float32([last.at(i).real() for i in range(6)])
    assert_array_equal([*arrays["keypoints"][-1], arrays["octaves"][-1]], expected)
    assert np.load("out/blank.png.npz")["descriptors"].shape == (0, 128)
    pathlib.Path("blocked/a.png.npz").mkdir(parents=True)
    assert "a.png.npz" in run("annex_sift", "in", "-o", "blocked", "--format", "npz", status=1)


@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "webp"])
def test_every_orientation_is_applied(extension):
    for orientation in range(1, 9):
        tags = Image.Exif()
        tags[0x0112] = orientation
        options = {"lossless": True} if extension == "webp" else {}
        name = save(f"a.{extension}", SMALL, exif=tags, **options)
        lossless = save("b.png", SMALL, exif=tags)
        shown = ImageOps.exif_transpose(Image.open(name if extension == "jpg" else lossless))
        assert_array_equal(keypoints_of(name), keypoints_of(save("c.png", np.array(shown))))


@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "webp", "bmp", "ppm", "jp2"])
@pytest.mark.parametrize("share", [0.1, 0.9])
def test_a_file_that_is_cut_short_is_refused(extension, share):
    cut(name := save(f"a.{extension}", np.dstack([SMALL] * 3)), share)
    assert re.search(
        f"annex_sift: {name}: .*(cut|damaged|decoded)", run("annex_sift", name, status=1)
    )


@pytest.mark.parametrize("extension", ["tif", "png"])
def test_further_pages_are_named(extension):
    name = f"in/a.{extension}"
    pathlib.Path("in").mkdir()
    assert "pages" not in run("annex_sift", save(name, SMALL))
    save(name, SMALL, save_all=True, append_images=[Image.fromarray(~SMALL)])
    assert "several pages" in run("annex_sift", name)
    assert "several pages" in run("annex_sift", "in")
    if shutil.which("annex_colmap"):
        save("in/b.webp", SMALL)
        said = run("annex_colmap", "in", "-o", "a.db")
        assert "several pages" in said and "left out" not in said


def test_deep_pixels_are_scaled_with_a_note():
    pixels = SMALL.copy()
    pixels[0, 0] = 255
    expected = keypoints_of(save("a.png", pixels))
    deep = save("b.png", np.uint16(pixels) * 257), save("c.tif", np.float32(pixels) / 255)
    for name in (*deep, save("d.png", np.uint16(np.rint(pixels * (4095 / 255))))):
        assert "scaled to 8 bits" in run("annex_sift", name)
        assert_array_equal(keypoints_of(name), expected)


def test_a_no_data_value_does_not_darken_the_image():
    pixels = np.float32(SMALL) / 255
    pixels[0, 0] = np.finfo(np.float32).max
    assert len(keypoints_of(save("a.tif", pixels))) > 100


def test_what_is_transparent_gives_no_features():
    pathlib.Path("in").mkdir()
    alpha = np.full_like(SMALL, 255)
    alpha[:, 80:] = 0
    found = keypoints_of(save("a.png", np.dstack([SMALL, alpha])))
    assert len(found) > 20 and found[:, 0].max() < 80
    save("in/b.png", np.dstack([SMALL & alpha] * 3 + [alpha]))
    run("annex_sift", "in", "-o", "out", "--format", "npz")
    assert_array_equal(np.load("out/b.png.npz")["keypoints"], found)


def make_video(name, code):
    video = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*code), 25, (160, 120), False)
    for step in range(20):
        video.write(SCENE[3 * step :, 2 * step :][:120, :160].copy())
    video.release()
    done = subprocess.run(["annex_sift", name], capture_output=True, text=True)
    if "cannot read video" in done.stderr:
        pytest.skip(done.stderr)
    assert "20 frames" in done.stdout and "annex_sift:" not in done.stderr


@pytest.mark.parametrize(
    ("name", "code"), [("a.avi", "MJPG"), ("a.mkv", "mp4v"), ("a.mp4", "mp4v")]
)
def test_a_video_that_is_cut_short_is_named(name, code):
    make_video(name, code)
    cut(name, 0.7)
    said = subprocess.run(["annex_sift", name], capture_output=True, text=True).stderr
    assert re.search(f"annex_sift: {name}: .*(cut short|damaged)", said)


def test_frames_get_square_pixels():
    with av.open("a.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 5, width=160, height=120)
        stream.codec_context.sample_aspect_ratio = fractions.Fraction(3, 2)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(SMALL.copy(), "gray")))
        container.mux(stream.encode())
    run("annex_colmap", "a.mp4", "-o", "a.db")
    assert Image.open("frames/a-000000.jpg").size == (240, 120)


def test_a_portrait_video_is_upright():
    make_video("a.mp4", "mp4v")
    data = bytearray(pathlib.Path("a.mp4").read_bytes())
    matrix = data.rindex(b"tkhd") + 44
    data[matrix : matrix + 20] = (np.array([0, 1, 0, -1, 0]) << 16).astype(">i4").tobytes()
    pathlib.Path("b.mp4").write_bytes(data)
    run("annex_sift", "b.mp4", "-o", "out", "--format", "npz")
    expected = keypoints_of(save("a.png", np.rot90(SMALL, -1)))[:, :2]
    found = np.load("out/frame-000000.npz")["keypoints"][:, :2]
    assert np.mean(np.linalg.norm(expected[:, None] - found, axis=2).min(axis=1) < 1) > 0.5


def likeness(part, name):
    return cv2.matchTemplate(cv2.imread(name, 0), part, cv2.TM_CCOEFF_NORMED).max()


def test_a_vertical_sweep_stays_upright():
    tower = np.rot90(cv2.resize(SCENE, (800, 600))).copy()

    def view(pitch):
        turn = cv2.Rodrigues(np.radians([pitch, 0.0, 0.0]))[0]
        source, camera = (
            np.array([[600, 0, x], [0, 600, y], [0, 0, 1]]) for x, y in [(300, 400), (180, 130)]
        )
        return cv2.warpPerspective(tower, camera @ turn @ np.linalg.inv(source), (360, 260))

    run(
        "annex_stitch",
        *(save(f"{pitch}.png", view(pitch - 10)) for pitch in (0, 10, 20)),
        "-o",
        "all.png",
    )
    height, width = cv2.imread("all.png", 0).shape
    assert 420 < height < 520 and 320 < width < 420
    assert likeness(view(0)[80:180, 130:230], "all.png") > 0.9


def test_scans_may_differ_in_zoom_and_a_stranger_is_named():
    page = cv2.resize(SCENE, (800, 600))
    scans = (
        save("a.png", page[:, :500]),
        save("b.png", cv2.resize(page[:, 250:], None, fx=1.4, fy=1.4)),
    )
    said = run("annex_stitch", str(DATA / "tiles.png"), *scans, "--scans", "-o", "all.png")
    assert re.search("left out.*tiles.png", said)
    assert likeness(cv2.resize(page, None, fx=1.4, fy=1.4)[20:-20, 20:-20], "all.png") > 0.95


def test_a_message_is_written_in_one_piece():
    # This kind of socket keeps the writes apart.
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        subprocess.run(["annex_sift", "absent.png"], stderr=theirs, check=False, timeout=60)
        assert re.fullmatch(rb"annex_sift: .*absent\.png.*\n", ours.recv(4096))
