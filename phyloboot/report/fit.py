"""How a notebook shows one fit."""

from __future__ import annotations

from phyloboot.inference.fit import Fit
from phyloboot.report.infer import parameter_lines
from phyloboot.report.page import Drawing, Page


def page(fit: Fit) -> Page:
    answer = [f"lnL {fit.log_likelihood:.4f} under {fit.model}", *parameter_lines(fit.parameters)]
    return Page("", answer, [Drawing(fit.tree)])
