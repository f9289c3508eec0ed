"""The bridge's environment variables."""

import os


def switch(name: str, default: bool) -> bool:
    """Reads it as the library reads its own."""
    typed = os.environ.get(name, "").strip().lower()
    if typed in ("1", "on", "true", "yes"):
        return True
    if typed in ("0", "off", "false", "no"):
        return False
    if typed:
        raise ValueError(f"{name} is {os.environ[name]!r}; it must be 0 or 1")
    return default
