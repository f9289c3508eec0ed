"""One generated kernel, with all that is needed to launch it."""

from dataclasses import dataclass

from scalars import Scalar

INCLUDE = "#include <weir/kernel.h>\n"
MARK = " /* mutated */"


@dataclass
class Parameter:
    macro: str  # BUFFER, RESTRICT_BUFFER, OPTIONAL_BUFFER or VALUE
    scalar: Scalar
    name: str
    written: bool = False
    data: bytes | None = None  # None for a buffer that is absent

    def declaration(self):
        const = "" if self.written or self.macro == "VALUE" else "const "
        return f"WEIR_{self.macro}({const}{self.scalar.name}, {self.name})"


@dataclass
class Case:
    label: str  # unique in a run, and fit for a file's name
    name: str
    source: str
    parameters: list
    groups: list
    group_size: list
    shared_bytes: int
    has_reference: bool  # not if it sums floats in a group, since the manual does not say in which order
    mutation: str | None
    undefined: bool  # a GPU has no one answer, so to agree by luck is not enough

    def alone(self):
        """A file of just this kernel."""
        values = [f"{p.name}=0x{p.data[::-1].hex()}" for p in self.parameters if p.macro == "VALUE"]
        launch = f"groups {self.groups} of {self.group_size}, {self.shared_bytes} shared bytes, {' '.join(values)}"
        return f"{INCLUDE}/* {launch} */\n{self.source}"

    def mutated_lines(self):
        return {number for number, line in enumerate(self.alone().splitlines(), 1) if line.endswith(MARK)}


def source_of(cases):
    return cases[0].alone() if len(cases) == 1 else INCLUDE + "\n".join(case.source for case in cases)


class Failure(Exception):
    """Takes the step that failed, and what it said."""

    def __str__(self):
        return ": ".join(self.args)
