"""Compiles the bridge for the installed PyTorch, and its kernels for a backend, once each."""

import ctypes
import fcntl
import hashlib
import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import torch

from .._plugins import PREFIX

SOURCE = Path(__file__).parent / "source"


class BuildError(ImportError):
    """The bridge or its kernels cannot be compiled here."""


def _cached(name: str, facts: Iterable[object], files: Iterable[Path], build: Callable[[Path], None]) -> Path:
    """The folder that `build` has filled for these facts and files. Of the ranks of a job, only one builds it."""
    digest = hashlib.sha256(repr(list(facts)).encode())
    for file in sorted(files):
        digest.update(file.read_bytes())
    cache = Path(os.environ.get("XDG_CACHE_HOME", "").strip() or "~/.cache").expanduser().absolute() / "weir"
    folder = cache / f"{name}-{digest.hexdigest()[:20]}"
    if folder.is_dir():
        return folder
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with open(f"{folder}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.is_dir():
                with tempfile.TemporaryDirectory(dir=cache) as scratch:
                    made = Path(scratch, "made")
                    made.mkdir()
                    build(made)
                    made.rename(folder)
    except OSError as error:
        raise BuildError(f"weir.torch cannot write in {cache}: {error}. XDG_CACHE_HOME names another place") from error
    return folder


def _run(command: list[str], what: str, advice: str) -> None:
    try:
        ran = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise BuildError(f"weir.torch cannot compile {what}: {command[0]}: {error.strerror}. {advice}") from error
    if ran.returncode:
        said = "\n".join((ran.stdout + ran.stderr).splitlines()[:30]) or f"it ended with {ran.returncode}"
        raise BuildError(f"weir.torch cannot compile {what}. {advice}\n{shlex.join(command)}\n{said}")


def compiler_flags() -> list[str]:
    """What the bridge's source needs, for a compiler or a linter."""
    from torch.utils.cpp_extension import include_paths

    folders = [*include_paths(), sysconfig.get_path("include")]
    distributed = ["-DWITH_DISTRIBUTED"] if torch.distributed.is_available() else []
    return ["-std=c++20", *distributed, f"-I{PREFIX / 'include'}", *(f"-isystem{each}" for each in folders)]


def _compile_bridge(compiler: list[str], flags: list[str], folder: Path) -> None:
    from torch.utils.cpp_extension import library_paths

    what = f"its bridge for PyTorch {torch.__version__}"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise BuildError(f"weir.torch cannot compile {what} without Python.h. On Debian that is in python3-dev")
    print(f"weir.torch: compiling {what}, once; this takes about half a minute", file=sys.stderr, flush=True)
    # It has no run path, since all three libraries are loaded before it, and there must be one copy of each.
    libraries = [*(f"-L{each}" for each in [*library_paths(), PREFIX / "lib"]), "-lweir", "-lc10", "-ltorch_cpu"]
    command = [*compiler, *compiler_flags(), "-O1", "-DNDEBUG", "-fPIC", "-fvisibility=hidden", "-shared", *flags]
    advice = "It needs PyTorch 2.13 or later, and g++ 12 or another compiler of C++20, which CXX may name."
    _run([*command, str(SOURCE / "bridge.cpp"), "-o", str(folder / "bridge.so"), *libraries], what, advice)


def load_bridge() -> Callable[[], None]:
    """Compiles and loads it. What it returns registers the device, which cannot be undone."""
    compiler = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    flags = shlex.split(os.environ.get("CXXFLAGS", ""))
    # PyTorch's C++ interface changes with each build, and the library's size tells apart builds of one version.
    size = (Path(torch.__file__).parent / "lib" / "libtorch_cpu.so").stat().st_size
    facts = [torch.__version__, torch.version.git_version, size, sysconfig.get_config_var("SOABI"), compiler, flags]
    files = [*SOURCE.glob("*.cpp"), *SOURCE.glob("*.h"), *PREFIX.glob("include/weir/*.h"), Path(__file__)]
    folder = _cached("torch", facts, files, lambda made: _compile_bridge(compiler, flags, made))
    try:
        entry = ctypes.PyDLL(str(folder / "bridge.so")).weir_torch_register
    except OSError as error:
        raise BuildError(f"weir.torch cannot load its bridge: {error}. Remove {folder} to compile it again") from error
    entry.restype = ctypes.c_char_p

    def register() -> None:
        if why := entry():
            raise ImportError(f"PyTorch {torch.__version__} refused the device weir: {why.decode(errors='replace')}")

    return register


def build_kernels(backend: str, module_format: str) -> Path:
    """The name under which the bridge's own kernels can be loaded on that backend."""
    source = SOURCE / "kernels.c"
    # A plugin with no compiler of its own may load the images of one of Weir's backends.
    stands_in = {"so": "cpu", "cl": "opencl", "ptx": "cuda", "hsaco": "hip"}.get(module_format, backend)

    def build(folder: Path) -> None:
        # Weir's own tests have checked this source, so no libclang is needed.
        command = [sys.executable, "-P", "-m", "weir", "build-kernel", "--unchecked", "-o", str(folder / "kernels")]
        what, advice = f"its kernels for {backend}", "Those operators will run on the CPU."
        try:
            _run([*command, "--for", backend, str(source)], what, advice)
        except BuildError:
            if stands_in == backend:
                raise
            _run([*command, "--for", stands_in, str(source)], what, advice)

    facts = [backend, module_format, os.uname().machine]
    return _cached("kernels", facts, [source, *PREFIX.glob("include/weir/kernel*/*.h")], build) / "kernels"
