"""Which operators have run on the CPU."""

import sys
from typing import NamedTuple

import torch


class Fallback(NamedTuple):
    """An operator that ran on the CPU. Its time includes the transfers, and the wait for the stream's earlier work."""

    operator: str
    calls: int
    seconds: float


def fallbacks(*, reset: bool = False) -> list[Fallback]:
    """Those since the start or the last reset, the slowest first."""
    return sorted(map(Fallback, *torch.ops.weir.fallbacks(reset)), key=lambda each: -each.seconds)


def report() -> None:
    """Prints them."""
    lines = [f"{each.seconds:10.4f} {each.calls:9} {each.operator}" for each in fallbacks()]
    heading = f"weir.torch: {len(lines)} operators ran on the CPU\n{'seconds':>10} {'calls':>9} operator"
    print(heading, *lines, sep="\n", file=sys.stderr)
