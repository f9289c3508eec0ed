"""Usage: test_compare.py LIBRARY. The check of the ABI refuses each kind of break, and tells growth from it."""

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

LIBRARY = sys.argv.pop(1)
SAME, BREAK, ADDITION = 0, 1, 3
NEW_ENTRY = "plugin.h", "} weir_plugin;", "void *more;\n} weir_plugin;"


class Changes(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.before = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        subprocess.run(["tests/abi/describe.sh", "include", LIBRARY, cls.before], check=True)

    def verdict(self, *edits, library=LIBRARY):
        after = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copytree("include", after / "include")
        for name, old, new in edits:
            header = after / "include/weir" / name
            self.assertIn(old, header.read_text())
            header.write_text(header.read_text().replace(old, new, 1))
        subprocess.run(["tests/abi/describe.sh", after / "include", library, after], check=True)
        done = subprocess.run([sys.executable, "tests/abi/compare.py", self.before, after], capture_output=True)
        self.assertEqual(done.stderr, b"")
        return done.returncode

    def test_a_comment_is_no_change(self):
        self.assertEqual(self.verdict(("event.h", "A new event", "A fresh event")), SAME)

    def test_growth_is_an_addition(self):
        self.assertEqual(self.verdict(NEW_ENTRY), ADDITION)
        self.assertEqual(self.verdict(("types.h", "WEIR_READ = 1,", "WEIR_READ = 1, WEIR_MORE = 4,")), ADDITION)

    def test_breaks_in_a_header_are_refused(self):
        for edit in (
            ("stream.h", "  weir_role role;", "  uint64_t more; weir_role role;"),
            ("stream.h", "  weir_role role;", "  weir_role part;"),
            ("stream.h", "  uint32_t wrapped; ", ""),
            ("launch.h", "} weir_arg;", "uint64_t more;\n} weir_arg;"),
            ("cpu_kernel.h", "uint32_t first_x, end_x", "uint32_t end_x, first_x"),
            ("device.h", "WEIR_CAP_FORK UINT64_C(0x100)", "WEIR_CAP_FORK UINT64_C(0x400)"),
            ("status.h", "X(FAILED, 14,", "X(FAILED, 15,"),
            ("types.h", "(*weir_callback)(weir_status status, ", "(*weir_callback)("),
            ("plugin.h", "(*marker_wait)(weir_plugin_device *device, ", "(*marker_wait)("),
        ):
            with self.subTest(edit):
                self.assertEqual(self.verdict(NEW_ENTRY, edit), BREAK)

    def test_a_library_that_has_lost_a_function_is_refused(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "map").write_text("{ global: weir_*; local: weir_stream_cancel; *; };")
        objects = Path(LIBRARY).parent.glob("../obj/hal/*/*.o")
        link = ["gcc", "-shared", f"-Wl,-soname,libweir.so.0,--version-script={folder}/map", "-o", folder / "less.so"]
        subprocess.run([*link, *objects], check=True)
        self.assertEqual(self.verdict(library=folder / "less.so"), BREAK)


if __name__ == "__main__":
    unittest.main()
