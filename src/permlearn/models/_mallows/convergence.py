"""Whether Markov chains have mixed: the rank-normalised split R-hat and effective sample size.

Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Rank-normalization, folding, and
localization: an improved R-hat for assessing convergence of MCMC. Bayesian Analysis 16.
"""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from permlearn._runtime.arrays import Array

#: Chains count as converged if no quantity has a larger R-hat, or a smaller effective sample size.
MAX_RHAT, MIN_ESS = 1.05, 400


def diagnose(draws: Array) -> tuple[float, float]:
    """R-hat and the bulk effective sample size of one quantity, as a (chains, draws) array."""
    half = draws.shape[1] // 2
    halves = np.concatenate([draws[:, :half], draws[:, -half:]])
    if np.ptp(halves) == 0:
        return 1.0, float(draws.size)
    bulk, tails = _normal_scores(halves), _normal_scores(np.abs(halves - np.median(halves)))
    return float(np.fmax(_rhat(bulk), _rhat(tails))), _effective_size(bulk)


def _normal_scores(draws: Array) -> Array:
    return ndtri((rankdata(draws).reshape(draws.shape) - 3 / 8) / (draws.size + 1 / 4))


def _variances(draws: Array) -> tuple[float, float]:
    """The variance within a chain, and the estimate of the posterior's."""
    within = draws.var(axis=1, ddof=1).mean()
    return within, within * (1 - 1 / draws.shape[1]) + draws.mean(axis=1).var(ddof=1)


def _rhat(draws: Array) -> float:
    within, overall = _variances(draws)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt(overall / within)


def _effective_size(draws: Array) -> float:
    """The autocorrelations are summed in pairs while those are positive, as Geyer proposed."""
    n_draws, (within, overall) = draws.shape[1], _variances(draws)
    spectrum = np.fft.rfft(draws - draws.mean(axis=1, keepdims=True), 2 * n_draws)
    covariances = np.fft.irfft((np.abs(spectrum) ** 2).mean(axis=0))[: n_draws // 2 * 2] / n_draws
    correlations = np.append(1, 1 - (within - covariances[1:]) / overall)
    pairs = np.minimum.accumulate(correlations.reshape(-1, 2).sum(axis=1)).clip(0)
    return float(draws.size / max(2 * pairs.sum() - 1, 1 / np.log10(draws.size)))
