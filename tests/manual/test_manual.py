"""Usage: test_manual.py BUILD. The manual agrees with the headers, the sources and the command."""

import json
import re
import subprocess
import sys
import textwrap
import unittest
from pathlib import Path

from pages import IN_CI, IN_SOURCE, samples_of

BUILD = Path(sys.argv.pop(1))
REFERENCE = Path("docs/api.md")
PAGES = [Path("README.md"), *sorted(set(Path("docs").glob("*.md")) - {REFERENCE})]


def text_of(*patterns):
    return "".join(file.read_text() for pattern in patterns for file in sorted(Path().glob(pattern)))


def output_of(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Samples(unittest.TestCase):
    def test_each_is_run(self):
        followed = text_of("tests/manual/rules.mk")
        followed += " ".join(re.findall(r"follow\.py.*/docs/(\w+)\.md", text_of("tests/python/wheel.sh")))
        for page in PAGES:
            samples = samples_of(page)
            self.assertEqual(2 * len(samples), page.read_text().count("```"), page)
            for number, sample in enumerate(each for each in samples if each.language != "text"):
                with self.subTest(page=page, number=number):
                    self.assertTrue(sample.file or (sample.language == "sh" and sample.note in ("", IN_CI, IN_SOURCE)))
                    self.assertRegex(followed, rf"\b{page.stem}\b")

    def test_ci_runs_those_that_say_so(self):
        script = text_of(".ci/run")
        for sample in (each for page in PAGES for each in samples_of(page) if each.note == IN_CI):
            for line in sample.text.splitlines():
                self.assertRegex(script, ".*".join(rf"\b{word}\b" for word in line.split("#")[0].split()))

    def test_those_of_the_headers_are_in_a_page_that_is_run(self):
        for header in "kernel.h", "cpu_kernel.h":
            found = re.search(
                r"^ \*   WEIR_\w*KERNEL\(saxpy.*?^ \*   \}", text_of(f"include/weir/{header}"), re.M | re.S
            )
            self.assertIn(textwrap.dedent(re.sub(r"(?m)^ \*", "", found.group())), text_of("docs/kernels.md"))


class Facts(unittest.TestCase):
    def test_reference_is_current_and_whole(self):
        reference = REFERENCE.read_text()
        fresh = output_of(sys.executable, "tools/api_reference.py", "include")
        self.assertTrue(reference == fresh, "run `make reference`")
        for line in output_of("nm", "-D", "--defined-only", BUILD / "lib/libweir.so").splitlines():
            self.assertRegex(reference, rf"(?m)^### .*\b{line.split()[-1]}\b")

    def test_each_variable_is_in_the_table(self):
        table = re.search(r"## Environment variables\n\n((?:\|.*\n)+)", text_of("docs/backends.md")).group(1)
        listed = set(re.findall(r"`(\w+)`", "".join(row.split("|")[1] for row in table.splitlines())))
        sources = text_of("hal/*/*.[ch]", "plugins/*/*.[ch]", "tools/weir/**/*.[ch]", "tools/bridges/*/*.cpp")
        sources += "".join(re.findall(r'switch\(("\w+")', text_of("tools/python/weir/torch/*.py")))
        read = set(re.findall(r'"(WEIR_\w+|\w*LOCAL\w*(?:RANK|ID)|\w*CC|TMPDIR)"', sources))
        self.assertEqual(listed, read - {"WEIR_UNKNOWN_STATUS", "WEIR_COMMAND"})  # the last is the command's own

    def test_each_name_exists(self):
        known = set(
            re.findall(r"\w+", text_of("include/weir/*.h", "tools/bridges/paddle/paddle.h", "tools/package/*.in"))
        )
        known |= {f"WEIR_{name}" for name in known}
        known |= set(re.findall(r"WEIR_\w+", text_of("tools/python/*.py", "tools/python/weir/torch/*.py")))
        known |= set(re.findall(r'"(WEIR_\w+)"', text_of("hal/*/*.[ch]", "plugins/*/*.[ch]")))
        for page in PAGES:
            self.assertEqual(set(re.findall(r"`((?:weir|WEIR)_\w*[^\W_])\b", page.read_text())) - known, set(), page)

    def test_each_link_leads_somewhere(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists() and (not anchor or anchor in anchors_of(target)), (page, path, anchor))

    def test_man_page_has_each_command_and_option(self):
        manual = (BUILD / "share/man/man1/weir.1").read_text().replace("\\-", "-")
        sections = {each.split()[0]: each for each in manual.split(".SH EXIT")[0].split("\n.SS ")[1:]}
        self.assertEqual(list(sections), re.findall(r"(?m)^  (\S+)  ", output_of(BUILD / "bin/weir", "--help")))
        for command, section in sections.items():
            options = (
                set(re.findall(r"--\w[\w-]*", text))
                for text in (section, output_of(BUILD / "bin/weir", command, "--help"))
            )
            self.assertEqual(*options, command)


class Developing(unittest.TestCase):
    def test_help_names_only_targets_that_exist(self):
        named = set(re.findall(r"(?m)^  make ([a-z-]+)", output_of("make", "-s", "help")))
        rules = text_of("Makefile", "t*/**/rules.mk")
        self.assertIn("test-quick", named)
        targets = {name for names in re.findall(r"(?m)^([a-z][a-z -]*):(?!=)", rules) for name in names.split()}
        self.assertEqual(named - targets, set())

    def test_compile_commands_cover_the_library_and_work(self):
        output_of("make", "-s", f"BUILD={BUILD}", "compile-commands")
        commands = {each["file"]: each["command"] for each in json.loads((BUILD / "compile_commands.json").read_text())}
        self.assertEqual({str(source) for source in Path().glob("hal/*/*.c")} - set(commands), set())
        for source in "hal/ops/copy.c", "plugins/cpu/plugin.c", "tests/unit/heap.c":
            output_of("sh", "-c", commands[source].split(" -MMD ")[0] + f" -fsyntax-only {source}")


if __name__ == "__main__":
    unittest.main()
