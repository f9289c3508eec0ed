"""The samples in a page of the manual. A comment on the line before or after a block says what it is for."""

import re
from dataclasses import dataclass
from pathlib import Path

BLOCK = re.compile(
    r"(?:^<!-- (?!prints)([^\n]*) -->\n)?^```(\w*)\n(.*?)^```\n(?:<!-- prints: ([^\n]*) -->)?", re.M | re.S
)
IN_CI, IN_SOURCE = ".ci/run runs these", "in the source"


@dataclass
class Sample:
    note: str
    language: str
    text: str
    prints: str

    @property
    def file(self) -> str | None:
        named = re.fullmatch(r"file: ([^,]+)(, continued)?", self.note)
        return named.group(1) if named else None


def samples_of(page: Path) -> list[Sample]:
    return [Sample(*found) for found in BLOCK.findall(page.read_text())]
