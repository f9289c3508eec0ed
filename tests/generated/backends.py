"""Builds a file of cases, and runs it on the reference, on `cpu` and on each OpenCL driver."""

import io
import os
import pickle
import subprocess
import sys
from pathlib import Path

from case import Failure, source_of

HERE = Path(__file__).resolve().parent
PATIENCE = 150

# The sanitizer holds the generator to its word that nothing is undefined.
REFERENCE_FLAGS = """-std=c11 -O0 -w -shared -fPIC -fsigned-char -ffp-contract=off -fno-builtin
-fsanitize=undefined,float-cast-overflow -fno-sanitize-recover=all""".split()


def execute(command, environment=None, stdin=b""):
    """The exit status, the output, and the errors as text."""
    environment = {**os.environ, **(environment or {})}
    try:
        done = subprocess.run(command, env=environment, input=stdin, capture_output=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired as late:
        return -1, late.stdout or b"", f"did not end in {PATIENCE} s"
    return done.returncode, done.stdout, done.stderr.decode(errors="replace")


def reference_call(case):
    arguments = (
        f"*({p.scalar.name} *)a[{n}]" if p.macro == "VALUE" else f"a[{n}]" for n, p in enumerate(case.parameters)
    )
    return f"void reference_call_{case.name}(void **a) {{ reference_kernel_{case.name}({', '.join(arguments)}); }}\n"


class Backends:
    """The images of one file, which is `stem`.c."""

    def __init__(self, options, cases, stem):
        self.options, self.cases, self.stem = options, cases, stem
        self.path = Path(f"{stem}.c")
        self.path.write_text(source_of(cases))

    def build(self, backends, suffix="", environment=None):
        command = [self.options.build / "bin/weir", "build-kernel", "--quiet", "--for", backends]
        command += ["--hip-arch", "gfx90a"] * ("hip" in backends) + ["--unchecked"] * self.options.unchecked
        status, _, errors = execute([*command, "-o", f"{self.stem}{suffix}", self.path], environment)
        if status:
            raise Failure("refused" if status > 0 else "the command crashed", errors)

    def build_reference(self):
        source, image, folder = Path(f"{self.stem}-reference.c"), f"{self.stem}-reference.so", HERE / "reference"
        source.write_text(source_of(self.cases) + "".join(map(reference_call, self.cases)))
        status, _, errors = execute(
            ["gcc", *REFERENCE_FLAGS, "-I", folder, source, folder / "items.c", "-lm", "-o", image]
        )
        if status:
            raise Failure("the reference did not compile", errors)
        return image

    def launch(self, device, image, environment=None):
        """Each case's outcome. After a crash, a new process takes the cases that are left."""
        outcomes = []
        while len(outcomes) < len(self.cases):
            command = [sys.executable, HERE / "launch.py", self.options.build / "lib/libweir.so", device, image]
            status, output, errors = execute(command, environment, pickle.dumps(self.cases[len(outcomes) :]))
            stream = io.BytesIO(output)
            while stream.tell() < len(output):
                outcomes.append(pickle.load(stream))
            if status:
                failure = Failure(f"{device} ended with status {status}", errors)
                if not output or len(outcomes) == len(self.cases):
                    raise failure
                outcomes.append(failure)
        return outcomes

    def outcomes(self, with_clang):
        """For each case, its outcome by backend. Raises a Failure that is the whole file's."""
        self.build("cpu,opencl")
        reference = self.build_reference()
        columns = {f"reference {order}": self.launch(order, reference) for order in ("forwards", "backwards")}
        columns["cpu"] = self.launch("cpu", self.stem)
        if with_clang:
            self.build("cpu", "-clang", {"CC": "clang"})
            columns["cpu by clang"] = self.launch("cpu", f"{self.stem}-clang")
        for name, environment in self.options.drivers.items():
            try:
                columns[name] = self.launch(
                    "opencl", self.stem, {**environment, "POCL_CACHE_DIR": f"{self.stem}-{name}"}
                )
            except Failure as failure:
                raise Failure(name, str(failure)) from None
        return [dict(zip(columns, row)) for row in zip(*columns.values())]
