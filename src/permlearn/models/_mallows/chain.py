"""The chains of a Bayesian Mallows fit: what they share, where they start and how they run."""

import numpy as np

from permlearn._runtime.arrays import Array
from permlearn._runtime.threads import blocks, checkpoint
from permlearn.models._mallows.dispersion import tabulate_law
from permlearn.models._mallows.distance import Distance
from permlearn.models._mallows.panel import Panel
from permlearn.models._mallows.sweeps import Evidence, run_sweeps
from permlearn.rankings import Rankings, order_to_ranks


class Posterior:
    """The distribution that the chains of one fit share."""

    def __init__(self, panel: Panel, distance: Distance, prior_rate: float) -> None:
        self.panel, self.distance = panel, distance
        n_items, n_hidden = panel.full.n_items, len(panel.patterns)
        tally = distance.tally(panel.full, panel.weights) if len(panel.full) else np.zeros((0, 0))
        self.n_listed = 0 if tally.size else len(panel.full)
        weights = np.append(np.ones(n_hidden), panel.weights[: self.n_listed])
        is_compared = np.take(panel.ahead.any(axis=1) | panel.ahead.any(axis=2), panel.patterns, 0)
        loose = np.flatnonzero(is_compared.sum(axis=0) < 0.75 * n_hidden)
        self.evidence = Evidence(
            distance.kind,
            distance.costs(n_items),
            tally,
            weights,
            panel.ahead,
            panel.patterns,
            loose,
        )
        self.law = tabulate_law(distance, n_items, n_hidden + panel.weights.sum(), prior_rate)

    @property
    def sweep_cost(self) -> float:
        """Roughly, the number of swaps that a sweep weighs."""
        n_items = self.panel.full.n_items
        return (len(self.evidence.weights) + 1) * n_items * self.distance.swap_cost(n_items)


class Chain:
    """It starts from random completions, and the centre of a Bayesian bootstrap of the judges."""

    def __init__(self, posterior: Posterior, rng: np.random.Generator) -> None:
        self.posterior, self.rng = posterior, rng
        panel, hidden = posterior.panel, posterior.panel.complete(rng)
        levels = np.vstack([order_to_ranks(hidden), panel.full.levels], dtype=np.int32)
        weights = rng.gamma(np.append(np.ones(len(hidden)), np.maximum(panel.weights, 0.1)))
        table, distance = Rankings.from_levels(levels), posterior.distance
        center = distance.improve_center(table, weights, None)
        listed = levels[: len(hidden) + posterior.n_listed]
        self.places = np.vstack([listed, center], dtype=np.int32) - np.int32(1)
        self.orders = np.argsort(self.places, axis=1).astype(np.int32)
        self.dispersion = posterior.law.mode(
            np.average(distance.measure(table, center), weights=weights)
        )

    def draw(self, n_draws: int, thinning: int) -> tuple[Array, Array]:
        """Go on for ``thinning`` sweeps a draw; give the dispersions and the centres' ranks."""
        dispersions = np.empty(n_draws)
        centers = np.empty((n_draws, self.orders.shape[1]), np.int64)
        evidence, law = self.posterior.evidence, self.posterior.law
        for part in blocks(n_draws, 3e6 / thinning / self.posterior.sweep_cost):
            checkpoint()
            state = self.orders, self.places, self.dispersion
            run_sweeps(evidence, law, *state, thinning, self.rng, dispersions[part], centers[part])
            self.dispersion = dispersions[part.stop - 1]
        return dispersions, centers
