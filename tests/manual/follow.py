"""Usage: follow.py PAGE FOLDER [SOURCE]. Does what the page says in one shell, in FOLDER, which is emptied first.

What it says to do in Weir's source is done in SOURCE, or else left out.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from shlex import quote

from pages import IN_SOURCE, Sample, samples_of


def commands(sample: Sample, source: str | None) -> Iterator[str]:
    if sample.file:
        yield f"printf %s {quote(sample.text)} {'>>' if sample.note.endswith('continued') else '>'}{sample.file}"
    elif sample.note == IN_SOURCE and source:
        yield f"(cd {quote(source)}\n{sample.text})"
    elif sample.language == "sh" and not sample.note:
        # A failure before && does not stop a shell.
        yield "{\n" + sample.text.replace(" && ", "\n") + "} >.output; cat .output"
        if sample.prints:
            yield f"grep -qF {quote(sample.prints)} .output || {{ echo Expected: {quote(sample.prints)}; exit 1; }}"


def main(page: Path, folder: Path, source: str | None = None) -> int:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    prefix = shutil.which("weir")
    if prefix:  # the README and the page on Paddle stand in a checkout
        (folder / "build").symlink_to(Path(prefix).resolve().parents[1])
    script = "\n".join(line for sample in samples_of(page) for line in commands(sample, source))
    shell = ["bash", "-ec", "trap 'cat .output >&2' ERR\n" + script]
    done = subprocess.run(shell, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600)
    print(f"{done.stdout}FAILED: {page}" if done.returncode else f"Followed {page.name}")
    return done.returncode


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:]))
