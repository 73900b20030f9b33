"""The verbs that make data."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from phyloboot.alphabets import characters
from phyloboot.api import options
from phyloboot.api.call import Call
from phyloboot.api.data import ConstantSites, Source
from phyloboot.errors import InputError, whole_number
from phyloboot.io.models import read_model
from phyloboot.io.text import FilePath
from phyloboot.io.trees import read_tree
from phyloboot.io.writers import FORMATS, data_file, format_for
from phyloboot.limits import MAX_REPLICATES, MAX_SITES, check_memory
from phyloboot.models.model import Model
from phyloboot.parallel import Workers
from phyloboot.simulation.datasets import DataSets, Resamples, Simulations
from phyloboot.simulation.evolution import Evolver, require_states
from phyloboot.simulation.resampling import Resampler


def simulate(
    tree: Any,
    *,
    sites: int | None = None,
    model: str | Model | None = None,
    datasets: int | None = None,
    format: str | None = None,
    ancestral: bool | FilePath = False,
    site_rates: bool | FilePath = False,
    seed: int | None = None,
    threads: int | None = None,
    output: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
) -> Any:
    """Evolve sequences on a tree. Returns an alignment or, with `datasets`, a lazy series of them.

    `tree` may be a fit or a result, live or stored, which then gives the default model and sites.
    `ancestral` and `site_rates` are True, to fill those attributes, or files to write.
    """
    call = Call("simulate", locals())
    if isinstance(tree, str | os.PathLike) and (os.path.isdir(tree) or str(tree).endswith(".json")):  # noqa: PTH112
        from phyloboot.api.stored import load_result

        tree = load_result(tree)
        if not hasattr(tree, "fitted_model"):
            raise InputError("That result has no fitted tree. Give the folder of an infer run.")
    sites = getattr(getattr(tree, "alignment", tree), "n_sites", None) if sites is None else sites
    if sites is None:
        raise InputError("Say how many sites to simulate, with --sites.")
    evolver = Evolver(read_tree(tree, to_simulate=True), _model_to_simulate(model, tree))
    count = whole_number("Data sets", 1 if datasets is None else datasets, 1, MAX_REPLICATES)
    series = Simulations(
        options.seed_or_drawn(seed),
        count,
        _format(format, output, count, FORMATS),
        evolver,
        whole_number("Sites", sites, 1, MAX_SITES),
        bool(ancestral),
        bool(site_rates),
    )
    paths = [output, *(None if isinstance(x, bool) else x for x in (ancestral, site_rates))]
    if series.format == "patterns" and any(paths[1:]):
        raise InputError("Pattern counts have no sites to give ancestors or rates for.")
    _write(series, evolver.tree.taxa, paths, call)
    return next(iter(series)) if datasets is None else series


def _model_to_simulate(model: str | Model | None, source: Any) -> Model:
    """A fit or a result has a default, and knows how many states its characters had."""
    found = read_model(
        model or getattr(source, "model_with_values", None) or getattr(source, "fitted_model", "JC")
    )
    if model is None and found.has_file and hasattr(source, "provenance"):
        stored = source.provenance["options"]["model"]
        if stored.split()[-1] != found.identity.split()[-1]:
            raise InputError(f"{found.family.name} has changed since that run. Give -m yourself.")
    if isinstance(model, Model) or not found.takes_any_states:
        return found
    data = getattr(source, "alignment", source)
    if getattr(data, "type", "dna") in ("dna", "protein"):
        require_states(found)
    return found.for_data(characters(getattr(data, "alphabet", data).n_states))


def resample(
    alignment: Any,
    *,
    replicates: int = 1000,
    jackknife: bool = False,
    fraction: float | None = None,
    block: int = 1,
    format: str | None = None,
    taxa: str | Sequence[str] | None = None,
    complete_sites: bool = False,
    type: str | None = None,
    constant_sites: ConstantSites = None,
    reference: FilePath | None = None,
    dataset: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    output: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
) -> Resamples:
    """Bootstrap or jackknife replicates, as a lazy series of alignments or of site weights."""
    call = Call("resample", locals())
    data = (
        Source(alignment, taxa, complete_sites, type, constant_sites, reference, dataset)
        .chosen()
        .expanded()
    )
    count = whole_number("Replicates", replicates, 1, MAX_REPLICATES)
    block = whole_number("The block size", block, 1, MAX_SITES)
    if block > 1 and (constant_sites is not None or reference is not None):
        raise InputError("Constant sites that are only counted have no places, so no --block.")
    series = Resamples(
        options.seed_or_drawn(seed),
        count,
        _format(format, output, count, (*FORMATS, "weights")),
        data,
        Resampler(int(data.n_sites), bool(jackknife), fraction, block),
    )
    _write(series, data.taxa, [output], call)
    return series


def _format(name: str | None, path: FilePath | None, count: int, known: Sequence[str]) -> str:
    """FASTA has no way to mark where a data set ends."""
    name = format_for(path, name, "fasta" if count == 1 else "phylip")
    if name not in known:
        raise InputError(f"The format must be one of {', '.join(known)}, not {name!r}.")
    return name


def _write(
    series: DataSets[Any],
    taxa: tuple[str, ...],
    paths: Sequence[FilePath | None],
    call: Call,
) -> None:
    """Stream the series to those of the paths that are given; "-" is standard output."""
    with call.running() as run, ExitStack() as stack:
        check_memory(4 * series.n_bytes, "One data set", "Ask for fewer sites.")
        if all(path is None for path in paths):
            return
        if series.format != "weights":
            series.template(taxa)  # refuses names that the format cannot hold
        files: list[Any] = [
            sys.stdout.buffer
            if path == "-"
            else path and stack.enter_context(data_file(path, force=call.arguments["force"]))
            for path in paths
        ]
        # Several huge data sets at once could exhaust the memory.
        workers = run.workers if series.n_bytes < 2**26 else Workers()
        chunks = workers.map(series.texts, series.chunks)
        for texts in run.workers.track("Writing", chunks, len(series.chunks)):
            for file, text in zip(files, texts, strict=False):
                if file:
                    file.write(text)
        for file in filter(None, files):
            file.flush()  # a full disk must show before any file is replaced
