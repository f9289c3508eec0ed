"""Turns the commands of a dry run of make, on the standard input, into a compile_commands.json."""

import json
import os
import re
import sys


def main() -> None:
    entries = {}
    for line in sys.stdin.read().replace("\\\n", "").splitlines():
        found = re.search(r"(?:^|&& )((?:(?!&& ).)* -c -o \S+ (\S+\.c(?:pp)?))(?: |$)", line)
        # The library is compiled twice. The later command has its assertions, which an editor should see too.
        if found:
            entries[found[2]] = {"directory": os.getcwd(), "file": found[2], "command": found[1]}
    json.dump(list(entries.values()), sys.stdout, indent=1)


if __name__ == "__main__":
    main()
