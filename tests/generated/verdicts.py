"""Decides whether what happened to a case keeps the rule (K4). A verdict is one of the three below, or a Failure."""

import re

from case import Failure
from scalars import first_difference

AGREED, REFUSED, LAUNCH_REFUSED = "agreed", "refused", "refused at launch"


def judge_failure(case, path, failure):
    """For a file of just this case, that did not get as far as a launch."""
    step, message = failure.args
    if step != "refused" or not case.mutation:
        return failure
    named = {int(line) for line in re.findall(re.escape(path.name) + r"[:(](\d+)", message)}
    return REFUSED if named & case.mutated_lines() else Failure("refused, but not at a mutated line", message)


def difference(case, expected, actual):
    written = [parameter for parameter in case.parameters if parameter.written]
    for parameter, left, right in zip(written, expected, actual, strict=True):
        if found := first_difference(parameter.scalar, left, right):
            index, wanted, got = found
            return f"{parameter.name}[{index}] is {got:#x}, not {wanted:#x}"
    return None


def judge_outcomes(case, outcomes):
    if case.group_size[0] == 1 and "this PoCL would run an item twice" in str(outcomes.get("pocl")):
        outcomes = {name: outcome for name, outcome in outcomes.items() if name != "pocl"}  # as the manual says
    backends = {name: outcome for name, outcome in outcomes.items() if not name.startswith("reference")}
    failures = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Failure)}
    if case.mutation and all(name in failures and failures[name].args[0] == "weir_launch" for name in backends):
        return LAUNCH_REFUSED
    if failures:
        return Failure("did not run", "\n".join(f"{name}: {failure}" for name, failure in failures.items()))
    (first, expected), *others = (outcomes if case.has_reference else backends).items()
    differences = [f"{name}: {text}" for name, actual in others if (text := difference(case, expected, actual))]
    if differences:
        return Failure(f"differs from {first}", "\n".join(differences))
    return Failure("accepted", "it has no defined answer") if case.undefined else AGREED
