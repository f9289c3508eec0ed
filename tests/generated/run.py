"""Generates kernels from a seed. Each must be refused at the right line, or give the same bits on every backend."""

import argparse
import random
import shutil
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from backends import Backends
from case import Failure
from kernels import GridKernel, GroupKernel
from mutations import MUTATIONS
from names import Names
from verdicts import AGREED, REFUSED, judge_failure, judge_outcomes

KERNELS_IN_FILE = 8
ILLEGAL_FOR_EACH_LEGAL = 3
COMPILED = "compiled by nvcc and hipcc"


def legal_files(seed, count, plain_names):
    for first in range(0, count, KERNELS_IN_FILE):
        cases, in_file = [], set()
        for number in range(first, min(first + KERNELS_IN_FILE, count)):
            rng = random.Random(f"{seed} legal {number}")
            kernel = [GridKernel, GroupKernel][number % 2](rng, Names(rng, in_file, plain_names))
            cases.append(kernel.case(f"legal-{number}"))
        yield cases


def illegal_cases(seed, count, plain_names):
    for number in range(count):
        rng, mutation = random.Random(f"{seed} illegal {number}"), MUTATIONS[number % len(MUTATIONS)]
        kernel = rng.choice(mutation.kinds)(rng, Names(rng, set(), plain_names), mutation.axes, smallest_group=4)
        yield kernel.case(f"{mutation.__name__}-{number}", mutation)


def on_devices(backends, with_clang):
    return [judge_outcomes(*pair) for pair in zip(backends.cases, backends.outcomes(with_clang))]


def for_gpus(backends):
    backends.build("cuda,hip")
    return [COMPILED] * len(backends.cases)


def try_file(options, cases, suffix, test):
    """Each case with its verdict. If the file fails as a whole, its kernels are tried one by one."""
    name = cases[0].label + ("-and-more" if len(cases) > 1 else "") + suffix
    backends = Backends(options, cases, options.folder / "work" / name)
    try:
        return list(zip(cases, test(backends)))
    except Failure as failure:
        if len(cases) == 1:
            return [(cases[0], judge_failure(cases[0], backends.path, failure))]
        results = [result for case in cases for result in try_file(options, [case], suffix, test)]
        if not any(isinstance(verdict, Failure) for _, verdict in results):
            results.append((cases[0], Failure(f"fails only with the others in {backends.path}", str(failure))))
        return results


def jobs(options):
    """The arguments of try_file, with the slowest first."""
    plain_names = options.unchecked  # it is the check that makes any name work
    for number, cases in enumerate(legal_files(options.seed, options.count, plain_names)):
        yield cases, "", lambda backends, with_clang=number % 2 == 0: on_devices(backends, with_clang)
        if number % 4 == 0:
            yield cases, "-gpus", for_gpus
    for case in illegal_cases(options.seed, options.count * ILLEGAL_FOR_EACH_LEGAL, plain_names):
        yield [case], "", lambda backends: on_devices(backends, False)


def report(options, case, failure):
    kept = options.folder / f"{case.label}.c"
    kept.write_text(case.alone())
    kept.with_suffix(".log").write_text(f"{failure}\n")
    step, message = failure.args
    lines = [line.replace(f"{options.folder}/work/", "")[:240] for line in message.splitlines() if line]
    lines = [step, *([line for line in lines if "error" in line] or lines)[:8]]
    print(f"FAILED with SEED={options.seed} COUNT={options.count}: {kept}", *lines, sep="\n  ", flush=True)


def driver(text):
    name, *settings = text.split()
    return name, dict(setting.split("=", 1) for setting in settings)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=lambda text: Path(text).resolve(), required=True, help="Weir's build folder")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, required=True, help="of legal kernels")
    parser.add_argument("--driver", type=driver, action="append", required=True, help="'NAME VARIABLE=VALUE...'")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--unchecked", action="store_true", help="shows what the mutations do without the check")
    options = parser.parse_args()
    options.drivers, options.folder = dict(options.driver), options.build / f"tests/generated/seed-{options.seed}"
    return options


def main():
    options, counts = parse_options(), {"legal": Counter(), "illegal": Counter()}
    shutil.rmtree(options.folder, ignore_errors=True)
    (options.folder / "work").mkdir(parents=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        for results in pool.map(lambda job: try_file(options, *job), jobs(options)):
            for case, verdict in results:
                if isinstance(verdict, Failure):
                    report(options, case, verdict)
                    verdict = "FAILED"
                tally = counts["illegal" if case.mutation else "legal"]
                tally[verdict] += 1
                if verdict == AGREED and not case.has_reference:
                    tally["of the agreed had no reference"] += 1
    print(f"Seed {options.seed}, on cpu, {', '.join(options.drivers)}")
    for kind, tally in counts.items():
        print(f"  {kind}: {', '.join(f'{count} {verdict}' for verdict, count in sorted(tally.items()))}")
    if any(tally["FAILED"] for tally in counts.values()):
        sys.exit(1)
    if not counts["legal"][AGREED] or not counts["illegal"][REFUSED]:
        sys.exit("The run proves nothing without both agreements and refusals.")
    shutil.rmtree(options.folder)


if __name__ == "__main__":
    main()
