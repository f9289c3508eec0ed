"""Usage: compare.py RECORDED CURRENT. Each is a folder of describe.sh. Fails unless the ABI is the recorded one.

The exit status is 1 for a break, and 3 for additions that are compatible and not recorded yet.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

DESCRIPTIONS = "library.abi", "types.abi"


def sized_structs(tree: ElementTree.ElementTree) -> list[ElementTree.Element]:
    first_members = ((each, each.find("data-member/var-decl")) for each in tree.iter("class-decl"))
    return [each for each, first in first_members if first is not None and first.get("name") == "size"]


def without_growth(recorded: Path, current: Path) -> bytes:
    """libabigail can be told to allow fields at a struct's end, but it then overlooks other changes in that struct."""
    sizes = {each.get("name"): each.attrib["size-in-bits"] for each in sized_structs(ElementTree.parse(recorded))}
    tree = ElementTree.parse(current)
    for struct in sized_structs(tree):
        size = int(sizes.get(struct.get("name"), sys.maxsize))
        struct.set("size-in-bits", str(min(size, int(struct.attrib["size-in-bits"]))))
        for member in struct.findall("data-member"):
            if int(member.attrib["layout-offset-in-bits"]) >= size:
                struct.remove(member)
    return ElementTree.tostring(tree.getroot())


def differences(recorded: Path, current: Path, *options: str) -> str:
    # Harmless to a binary, such as a field's new name, still breaks a source.
    done = subprocess.run(["abidiff", "--harmless", *options, recorded, current], capture_output=True, text=True)
    return f"{recorded.name}:\n{done.stdout}{done.stderr}" if done.returncode else ""


def constants_only_in(folder: Path, other: Path) -> str:
    here, there = (set((each / "constants.txt").read_text().splitlines()) for each in (folder, other))
    return "".join(f"only in {folder}: {line}\n" for line in sorted(here - there))


def breaks(recorded: Path, current: Path) -> str:
    found = constants_only_in(recorded, current)
    for name in DESCRIPTIONS:
        with tempfile.NamedTemporaryFile(suffix=".abi") as cut:
            Path(cut.name).write_bytes(without_growth(recorded / name, current / name))
            found += differences(recorded / name, Path(cut.name), "--no-added-syms")
    return found


def main(recorded: Path, current: Path) -> int:
    if found := breaks(recorded, current):
        print(f"{found}This breaks programs or plugins that were built against an earlier release.")
        return 1
    found = "".join(differences(recorded / name, current / name) for name in DESCRIPTIONS)
    if found := found + constants_only_in(current, recorded):
        print(f"{found}These additions are compatible. Run `make record-abi`, so that they are kept from now on.")
        return 3
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2])))
