"""Where the package's own files are, and the plugins of vendors' wheels."""

import warnings
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

PREFIX = Path(__file__).resolve().parent
"""The package's folder, which is laid out as an install of Weir: bin, include, lib and the rest."""


def _folder_of(package: str) -> Path:
    # Asking for a dotted name would import its parents, and so run the vendor's code.
    top, *below = package.strip().split(".")
    spec = find_spec(top)
    if spec is None:
        raise ImportError(f"there is no package '{top}'")
    for location in spec.submodule_search_locations or ():
        folder = Path(location, *below).resolve()
        if any(folder.glob("weir-*.so")):
            return folder
    raise ImportError(f"the package '{package}' has no weir-NAME.so")


@cache
def vendor_folders() -> tuple[Path, ...]:
    """Each entry point of the group weir.plugins names a package whose folder holds a plugin."""
    folders = []
    for entry in entry_points(group="weir.plugins"):
        try:
            folders.append(_folder_of(entry.value))
        except (ImportError, OSError, ValueError) as error:
            warnings.warn(f"Weir's plugin '{entry.name}' is left out: {error}", RuntimeWarning, stacklevel=2)
    return tuple(folders)
