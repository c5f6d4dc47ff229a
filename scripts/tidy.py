#!/usr/bin/env python3
"""Runs clang-tidy on C++ and CUDA files through ccache, so that an unchanged file costs nothing.

    tidy.py CLANG_FOLDER BUILD_FOLDER FILE...

ccache is told to compile each file, with this script as the prefix of the compiler. On a cache miss
the script runs clang-tidy instead and, if that passes, leaves a stand-in for the object file.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def run_in_place_of(command: list[str]) -> int:
    """`command` is the compiler's, which ccache ends with `-o OBJECT SOURCE`."""
    compiler, *flags, _, output, source = command
    tidy = Path(compiler).with_name("clang-tidy")
    # ccache accepts no standard output from a compiler.
    status = subprocess.call([tidy, "--quiet", source, "--", *flags], stdout=sys.stderr)
    if status == 0:
        Path(output).write_text("passed\n")
    return status


def flags_of(entry: dict[str, str]) -> list[str]:
    """The flags for Clang, given the build's command for a file."""
    compiler, *words = shlex.split(entry["command"].replace("-isystem=", "-isystem "))
    # Clang from conda-forge would look only at its own system headers.
    flags = ["-std=c++17", "-idirafter", "/usr/include"]
    flags += ["-idirafter", f"/usr/include/{os.uname().machine}-linux-gnu"]
    for word, following in zip(words, words[1:], strict=False):
        if word == "-isystem":
            flags += [word, following]
        elif word.startswith(("-D", "-I", "-fopenmp")):
            flags.append(word)
    if Path(compiler).name == "nvcc":
        cuda = Path(compiler).resolve().parent.parent
        flags += ["-x", "cuda", "--cuda-host-only", f"--cuda-path={cuda}", "--cuda-gpu-arch=sm_80"]
        flags += ["-nocudalib", "-isystem", f"{cuda}/include/cccl", "-Wno-unknown-cuda-version"]
    return flags


def sources_of(entry: dict[str, str]) -> list[Path]:
    """The file of a command or, if CMake made that to compile several as one, those."""
    file = Path(entry["file"])
    names = (
        re.findall('#include "(.*)"', file.read_text()) if file.parent.name == "Unity" else [file]
    )
    return [Path(name).resolve() for name in names]


def check(clang: Path, entry: dict[str, str]) -> bool:
    settings = {
        "CCACHE_PREFIX": f"{sys.executable} {Path(__file__).resolve()}",
        "CCACHE_EXTRAFILES": f"{ROOT / '.clang-tidy'}:{Path(__file__).resolve()}",
        "CCACHE_COMMENTS": "1",  # NOLINT is a comment
    }
    with tempfile.TemporaryDirectory() as work:
        stand_in = Path(work, "passed.o")
        result = subprocess.run(
            [
                "ccache",
                clang / "bin/clang++",
                *flags_of(entry),
                "-c",
                "-o",
                stand_in,
                entry["file"],
            ],
            env=os.environ | settings,
            capture_output=True,
            text=True,
        )
        # If ccache gives up on a command, it runs the prefix all the same.
        passed = result.returncode == 0 and stand_in.read_bytes() == b"passed\n"
    if not passed:
        print(f"{entry['file']}:\n{result.stderr}", flush=True)
    return passed


def main() -> int:
    if sys.argv[1].endswith("clang++"):
        return run_in_place_of(sys.argv[1:])
    clang, build, *files = (Path(word).resolve() for word in sys.argv[1:])
    database = json.loads((build / "compile_commands.json").read_text())
    entries = {
        file: entry | {"file": str(file)} for entry in database for file in sources_of(entry)
    }
    for file in files:
        if file not in entries:
            print(f"{file} is not in this build, so clang-tidy does not check it")
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        passed = list(threads.map(lambda f: check(clang, entries[f]), filter(entries.get, files)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
