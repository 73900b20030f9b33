"""A model and its estimates, as the reports give them."""

from __future__ import annotations

from collections.abc import Iterator

from phyloboot.inference.result import Result
from phyloboot.report.page import Block, Heading


def model_blocks(result: Result) -> Iterator[Block]:
    choice = ""
    if result.models:
        best, second = result.models[:2]
        gap = second.bic - best.bic
        lead = f"{abs(gap):.1f} {'behind' if gap >= 0 else 'ahead on the final tree'}"
        choice = f" (best by BIC; {second.model} is {lead})"
    yield Heading(f"Model: {result.model}{choice}")
    yield from list(parameter_lines(result.parameters)) or ["It has no free parameters."]
    if result.is_ascertained:
        yield (
            "Only sites that vary were seen, so the branch lengths have no absolute scale. "
            "The counts of the constant sites would give them one."
        )


def parameter_lines(parameters: dict[str, float]) -> Iterator[str]:
    values = dict(parameters)
    groups = {"rate_": "rates", "frequency_": "frequencies"}
    groups |= {"class_rate_": "site classes' rates", "class_weight_": "their weights"}
    for prefix, title in groups.items():
        group = {
            n.removeprefix(prefix): values.pop(n) for n in list(values) if n.startswith(prefix)
        }
        if group and prefix == "rate_":
            # GT = 1 is only notation, and GT may be near 0.
            group["GT"] = 1.0
            group = {name: rate / max(group.values()) for name, rate in group.items()}
        if group and prefix.startswith("class_"):
            yield f"{title}: " + ", ".join(f"{value:.4f}" for value in group.values())
        elif group:
            yield f"{title}: " + ", ".join(f"{name} {value:.4f}" for name, value in group.items())
    if values:
        yield ", ".join(f"{name} {value:.5g}" for name, value in values.items())
