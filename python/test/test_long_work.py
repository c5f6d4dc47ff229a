"""The GIL, Ctrl-C and progress, and the jobs that need them."""

import contextlib
import os
import signal
import sqlite3
import threading

import numpy as np
import pytest

import cvannex
from cvannex import _progress, hmm, search


@contextlib.contextmanager
def interrupted_soon():
    """The timer's thread can run only if the work has released the GIL."""
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_ends_an_endless_fit_and_keeps_the_model(rng):
    X = rng.normal(size=(3000, 2))
    model = hmm.GaussianHMM(3, n_iter=1, random_state=0).fit(X)
    with interrupted_soon():
        model.set_params(n_iter=10**9, tol=-np.inf, init_params="").fit(X)
    assert model.score(X) >= model.monitor_.history[0]


def test_ctrl_c_ends_an_endless_search():
    with interrupted_soon():
        search.Searcher("needle").find_in_file("/dev/zero")


def test_other_threads_run_during_a_call(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Timer(0.1, pipe.write_bytes, [b"a needle"])
    writer.start()
    assert search.Searcher("needle").find_in_file(pipe).offsets.tolist() == [2]


def test_progress_is_shown(rng, monkeypatch, capsys):
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0)
    hmm.GaussianHMM(2).fit(rng.normal(size=(50, 1)), progress=True)
    assert "1 of 10 iterations" in capsys.readouterr().err


def test_a_collection_goes_on_after_an_interruption(tmp_path, image):
    (folder := tmp_path / "phötos").mkdir()
    for number in range(3):
        pixels = image[8 * number :][:200, 16 * number :][:, :280]
        (folder / f"{number}.pgm").write_bytes(b"P5 280 200 255\n" + pixels.tobytes())
    (folder / "damaged.jpg").write_bytes(b"nothing")

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cvannex.match_collection(folder, tmp_path / "d.db", progress=interrupt)
    with pytest.warns(UserWarning, match="damaged.jpg"):
        summary = cvannex.match_collection(folder, tmp_path / "d.db")
    assert summary.images == ["0.pgm", "1.pgm", "2.pgm"] and summary.groups == [[0, 1, 2]]
    with contextlib.closing(sqlite3.connect(tmp_path / "d.db")) as database:
        stored = database.execute("SELECT sum(rows) FROM two_view_geometries").fetchone()[0]
    assert stored == summary.verified_pairs[:, 2].sum() > 200


def test_ctrl_c_ends_the_search_of_an_idle_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = os.open(pipe, os.O_RDWR)
    with interrupted_soon():
        search.Searcher("needle").find_in_file(pipe)
    os.close(writer)


def test_a_database_that_is_open_elsewhere_is_refused(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 32 32 255\n" + bytes(1024))
    with contextlib.closing(sqlite3.connect(tmp_path / "a.db")) as other:
        other.execute("pragma journal_mode = wal")
        with pytest.raises((ValueError, OSError, RuntimeError), match="open elsewhere"):
            cvannex.match_collection(tmp_path, tmp_path / "a.db")
        assert other.execute("pragma integrity_check").fetchone() == ("ok",)
