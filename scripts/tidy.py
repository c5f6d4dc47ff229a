#!/usr/bin/env python3
"""Runs clang-tidy on C++ and CUDA files through ccache, so that an unchanged file costs nothing.

    tidy.py CLANG_FOLDER BUILD_FOLDER FILE...

ccache is told to compile each file, with this script as the prefix of the compiler. On a cache miss
the script runs clang-tidy instead and, if that passes, leaves a stand-in for the object file.
"""

import fcntl
import hashlib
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

# Parsing these takes about half of a file's time.
LARGE_HEADERS = ["functional", "filesystem", "opencv2/core.hpp", "gtest/gtest.h", "CLI/CLI.hpp"]


def precompiled(compiler: str, flags: list[str], dependencies: list[str]) -> Path:
    """A precompiled header with those LARGE_HEADERS that a file includes anyway, so that it hides
    no missing include. Files share it if their flags mean the same to those headers."""
    text = "".join(
        f"#include <{header}>\n"
        for header in LARGE_HEADERS
        if any(path.endswith(f"/{header}") for path in dependencies)
    )
    flags = [flag for flag in flags if not flag.lower().startswith("-dannex")]
    language = [flag for flag in flags if flag.startswith(("-D", "-f", "--cuda"))]
    name = hashlib.sha256(repr((text, language)).encode()).hexdigest()
    header = Path(os.environ["ANNEX_TIDY_HEADERS"], f"{name}.hpp")
    result = header.with_suffix(".pch")
    with header.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not result.exists():
            header.write_text(text)
            emit = ["-S", "-Xclang", "-emit-pch", "-fpch-instantiate-templates"]
            subprocess.check_call([compiler, *flags, *emit, "-o", result, header])
    return result


def run_in_place_of(command: list[str]) -> int:
    """`command` is the compiler's, whose words ccache has put in an order of its own."""
    compiler, *words = command
    rule, output = (words[words.index(option) + 1] for option in ("-MF", "-o"))
    (source,) = (word for word in words if word.endswith((".cpp", ".cu")))
    others = ("-MD", "-MF", rule, "-c", "-o", output, source)
    flags = [word for word in words if word not in others]
    if subprocess.call([compiler, *flags, "-M", "-MF", rule, source]) != 0:
        return 1
    flags += ["-include-pch", str(precompiled(compiler, flags, Path(rule).read_text().split()))]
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
        "CCACHE_DEPEND": "1",
    }
    with tempfile.TemporaryDirectory() as work:
        stand_in = Path(work, "passed.o")
        result = subprocess.run(
            [
                "ccache",
                clang / "bin/clang++",
                *flags_of(entry),
                *["-MD", "-MF", f"{work}/passed.d"],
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
    with tempfile.TemporaryDirectory() as headers, ThreadPoolExecutor(os.cpu_count()) as threads:
        os.environ["ANNEX_TIDY_HEADERS"] = headers
        passed = list(threads.map(lambda f: check(clang, entries[f]), filter(entries.get, files)))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
