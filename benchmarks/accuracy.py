"""How good the search and its bootstrap are, on real alignments with known answers.

python -m benchmarks.accuracy FOLDER, where FOLDER holds the alignments and a reference.json whose
`files` give each one's `best_tree` and perhaps a reference `bootstrap`.
"""

import json
import sys
from pathlib import Path

import numpy as np

import phyloboot


def report_supports(alignment: phyloboot.Alignment, reference: dict) -> None:
    result = phyloboot.infer(alignment, model="GTR+G", seed=1)
    known = {frozenset(split["taxa"]): split["frequency"] for split in reference["splits"]}
    sides = [(frozenset(s.taxa), frozenset(alignment.taxa) - set(s.taxa)) for s in result.splits]
    theirs = np.array([known.get(one, known.get(other, 0)) for one, other in sides])
    ours = np.array([split.support for split in result.splits])
    middle = (ours + theirs) / 2
    noise = np.sqrt(2 / np.pi * middle * (1 - middle) * (1e-3 + 1 / reference["replicates"]))
    print(
        f"  supports less the reference: {100 * (ours - theirs).mean():+.2f} points signed, "
        f"{100 * abs(ours - theirs).mean():.2f} absolute, {100 * noise.mean():.2f} from sampling",
        flush=True,
    )


def main(folder: Path) -> None:
    for name, known in json.loads((folder / "reference.json").read_text())["files"].items():
        alignment = phyloboot.read_alignment(folder / name)
        best = phyloboot.fit(alignment, known["best_tree"], model="GTR+G").log_likelihood
        gaps = [
            best - phyloboot.infer(alignment, model="GTR+G", replicates=0, seed=seed).log_likelihood
            for seed in range(10 if alignment.n_taxa <= 60 else 3)
        ]
        print(f"{name}: short of the best known lnL by {np.round(gaps, 2)}", flush=True)
        if "bootstrap" in known:
            report_supports(alignment, known["bootstrap"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
