"""The bootstrap of many data sets that share a pattern table and their candidate trees."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from phyloboot.arrays import Array, distinct
from phyloboot.likelihood.batch import Batch
from phyloboot.likelihood.start_points import is_cheap
from phyloboot.likelihood.starts import batch_roughness
from phyloboot.streams import KeyedStreams
from phyloboot.support.race import Race, RowSampler

# A data set draws this many replicates from each of its streams.
REPLICATES_PER_STREAM = 1000


def batch_supports(
    batch: Batch, replicates: int, streams: KeyedStreams, keys: Sequence[int]
) -> Array:
    """Bootstrap support: (data sets, candidates). A data set's replicates follow from its own
    patterns and its key, whatever else is in the batch."""
    if not all(map(is_cheap, batch.likelihoods)) and not batch.weights.all():
        alone = enumerate(keys)
        return np.vstack(
            [batch_supports(batch.alone(r), replicates, streams, [k]) for r, k in alone]
        )
    votes = np.zeros((len(batch.weights), len(batch.likelihoods)))
    # Data sets with one favourite race together, since that tree should run first.
    is_rough = batch_roughness(batch.likelihoods, batch.optima, batch.weights) > 0
    favourites = batch.log_likelihoods.argmax(axis=1)
    kinds = np.where(is_rough, favourites + len(batch.likelihoods), favourites)
    block = max(8, min(REPLICATES_PER_STREAM, 2**23 // batch.weights.shape[1]))
    most_rows = max(2**19 // (min(block, replicates) * batch.weights.shape[1]), 1)
    for kind in distinct(kinds):
        alike = np.flatnonzero(kinds == kind)
        for rows in np.array_split(alike, -(-len(alike) // most_rows)):
            optima = [each.take(rows) for each in batch.optima]
            race = Race(batch.likelihoods, optima, batch.weights[rows], batch.brent)
            samplers = [RowSampler(row, replicates) for row in race.weights]
            for done in range(0, replicates, block):
                count = min(block, replicates - done)
                drawn = np.zeros((len(rows), count, batch.weights.shape[1]))
                for row, sampler, place in zip(rows, samplers, drawn, strict=True):
                    sampler.draw_into(place, streams(keys[row], done))
                shares = race.run(drawn.reshape(len(rows) * count, -1))
                votes[rows] += np.einsum("rbt->rt", shares.reshape(len(rows), count, -1))
    return (votes / replicates).round(13)
