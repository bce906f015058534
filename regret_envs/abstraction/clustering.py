"""Clusters hands by how strong they may turn out to be.

A hand is described by its equity at the showdown, against a random hand, over all the cards that may come.
That distribution is cut into eight equal shares, from the worst to the best, and the mean of each is one
feature. The distance between two hands' features is then close to the earth mover's distance, in its squared
form, which Johanson et al. (2013) found to make better buckets than mean equity does.
"""

from __future__ import annotations

import numpy as np

from regret_envs.util.jit import Array, allocating_kernel

#: The number of features for each way of describing a hand. One feature is plain equity.
FEATURES = {"distribution": 8, "equity": 1}

#: Features are whole numbers up to this, so that the nearest centre is the same on every machine.
SCALE = 1 << 14

_ITERATIONS = 40


def features_of(equities: Array, weights: Array, count: int) -> Array:
    """int64[n, count] from each row's equities, which lie from 0 to 1 in rising order, and their weights."""
    shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    before = shares.cumsum(axis=1) - shares
    integrals = [(equities * np.clip(i / count - before, 0, shares)).sum(axis=1) for i in range(count + 1)]
    features: Array = np.rint(np.diff(integrals, axis=0).T * count * SCALE).astype(np.int64)
    return features


@allocating_kernel
def _nearest(features: Array, columns: Array) -> Array:
    found, distances = np.empty(len(features), np.int64), np.empty(columns.shape[1], np.uint32)
    for row in range(len(features)):
        distances[:] = 0
        for feature in range(len(columns)):
            value, column = np.int32(features[row, feature]), columns[feature]
            for centre in range(len(column)):
                gap = np.int32(column[centre] - value)
                distances[centre] += np.uint32(gap * gap)
        least, centre = distances[0], 0
        for other in range(len(distances)):
            least = min(least, distances[other])
        while distances[centre] != least:
            centre += 1
        found[row] = centre
    return found


def nearest(features: Array, centres: Array) -> Array:
    """The first of the nearest centres to each row. At this `SCALE`, every distance fits in 32 bits."""
    return _nearest(np.ascontiguousarray(features), np.ascontiguousarray(centres.T, np.int32))


def cluster(features: Array, weights: Array, count: int, rng: np.random.Generator) -> Array:
    """At most `count` centres, int64 and from weak to strong, by weighted k-means with k-means++ seeding."""
    points, like = np.unique(features, axis=0, return_inverse=True)
    weights, centres = np.bincount(like.ravel(), weights), points
    if len(points) > count:
        chosen, distances = [], np.ones(len(points))
        for _ in range(count):
            chosen.append(rng.choice(len(points), p=weights * distances / (weights @ distances)))
            to_new = ((points - points[chosen[-1]]) ** 2).sum(axis=1)
            distances = np.minimum(distances, to_new) if len(chosen) > 1 else to_new
        centres = points[chosen]
        for _ in range(_ITERATIONS):
            members, before = nearest(points, centres), centres
            totals = np.bincount(members, weights, count)[:, None]
            sums = np.column_stack([np.bincount(members, weights * column, count) for column in points.T])
            centres = np.where(totals > 0, np.rint(sums / np.maximum(totals, 1e-300)), centres).astype(
                np.int64
            )
            if np.array_equal(centres, before):
                break
    centres = np.unique(centres, axis=0)
    return centres[np.argsort(centres.sum(axis=1), kind="stable")]
