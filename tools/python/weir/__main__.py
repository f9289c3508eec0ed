"""The `weir` command, which then also finds the plugins of vendors' wheels."""

import os
import signal
import sys
from typing import NoReturn

from ._plugins import PREFIX, vendor_folders


def main() -> NoReturn:
    folders = [os.environ.get("WEIR_PLUGIN_PATH", ""), *map(str, vendor_folders())]
    if any(folders):
        os.environ["WEIR_PLUGIN_PATH"] = os.pathsep.join(dict.fromkeys(filter(None, folders)))
    # Python ignores these two, and the command would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    command = PREFIX / "bin" / "weir"
    os.execv(command, [str(command), *sys.argv[1:]])


if __name__ == "__main__":
    main()
