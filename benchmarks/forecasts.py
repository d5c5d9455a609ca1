"""Drifting ratings beside Elo, openskill and kickscore: their forecasts, time and coverage."""

import copy
import itertools
import warnings
from typing import NamedTuple

import common
import numba
import numpy as np
import pandas as pd
from common import header, least_time, processor_time, row, seconds
from leaderboard import draw_sides, play
from scipy.optimize import minimize
from scipy.special import expit

from permlearn import SparseRankings
from permlearn.exceptions import ApproximationWarning
from permlearn.models import Ratings

YEAR = 365.25


class Sport(NamedTuple):
    """Matches, or the pairs of races, in the order of their days."""

    name: str
    pairs: pd.DataFrame  #: day, event, first, second, outcome (1, 0.5 or 0), home; perhaps margin
    cut: float  #: the first day to be forecast
    races: pd.DataFrame | None = None  #: day, race, driver, position

    @property
    def is_later(self):
        return (self.pairs.day >= self.cut).to_numpy()


def to_days(dates):
    return np.asarray(pd.to_datetime(dates), "datetime64[D]").astype(float)


def read_football(folder):
    games = pd.read_csv(folder / "comparisons/football.csv").dropna()
    games = games.sort_values("date", kind="stable")
    sides = pd.factorize(pd.concat([games.home_team, games.away_team]))[0].reshape(2, -1)
    margin = (games.home_score - games.away_score).to_numpy()
    pairs = pd.DataFrame({"day": to_days(games.date), "first": sides[0], "second": sides[1]})
    pairs = pairs.assign(outcome=np.sign(margin) / 2 + 0.5, margin=margin, event=pairs.index)
    pairs["home"] = 1.0 - games.neutral.to_numpy()
    return Sport("Football", pairs, to_days("2011-03-29"))


def read_tennis(folder):
    """The file lists each winner first, so the sides are dealt anew."""
    games = pd.read_csv(folder / "comparisons/atp.csv", dtype=str).query("winner_id != loser_id")
    games = games.sort_values("tourney_date", kind="stable")
    sides = pd.factorize(pd.concat([games.winner_id, games.loser_id]))[0].reshape(2, -1)
    won = np.random.default_rng(0).random(len(games)) < 0.5
    first, second = np.where(won, sides, sides[::-1])
    pairs = pd.DataFrame({"day": to_days(games.tourney_date), "first": first, "second": second})
    pairs = pairs.assign(outcome=1.0 * won, home=0.0, event=pairs.index)
    return Sport("Tennis", pairs, to_days("2005-01-03"))


def read_formula1(folder):
    """Those who did not finish tie last. Only the pairs that a race decides are scored."""
    races = pd.read_csv(folder / "comparisons/formula1.csv").drop_duplicates(["race", "driver"])
    races["position"] = pd.to_numeric(races.position, errors="coerce").fillna(99)
    races["day"] = to_days(races.date)
    races = races.sort_values(["day", "driver"], ignore_index=True)
    both = races.merge(races, on=["day", "race"])
    both = both.query("driver_x < driver_y and position_x != position_y")
    pairs = both.rename(columns={"race": "event", "driver_x": "first", "driver_y": "second"})
    pairs = pairs.assign(outcome=1.0 * (both.position_x < both.position_y), home=0.0)
    return Sport("Formula 1", pairs.reset_index(drop=True), to_days("2005-06-19"), races)


def log_loss(chances, outcomes):
    columns = (2 - 2 * np.asarray(outcomes)).astype(int)
    return -np.log(chances[np.arange(len(chances)), columns].clip(1e-9)).mean()


def as_matches(pairs):
    return SparseRankings.from_pairs(pairs["first"], pairs["second"], pairs.outcome)


def as_arguments(pairs, margins=False):
    """What `Ratings` takes beside the matches."""
    arguments = {"time": pairs.day.to_numpy().astype("datetime64[D]")}
    if pairs.home.any():
        arguments["controls"] = pairs.home.to_numpy()
    if margins:
        arguments["margins"] = pairs.margin.to_numpy()
    return arguments


def by_ratings(sport, margins=False):
    if sport.races is not None:
        return by_ratings_of_races(sport)
    earlier, later = sport.pairs[~sport.is_later], sport.pairs[sport.is_later]
    model = Ratings(home=False).fit(as_matches(earlier), **as_arguments(earlier, margins))
    return model.backtest(as_matches(later), **as_arguments(later, margins))


def by_ratings_of_races(sport):
    ranks = sport.races.pivot(index=["day", "race"], columns="driver", values="position")
    ranks = ranks.rank(axis=1, method="min")
    days = ranks.index.get_level_values("day").to_numpy()
    dates = days.astype("datetime64[D]")
    is_later = days >= sport.cut
    model = Ratings().fit(ranks[~is_later].dropna(axis=1, how="all"), time=dates[~is_later])
    chances = model.backtest(ranks[is_later], time=dates[is_later])
    later = sport.pairs[sport.is_later]
    rows = ranks[is_later].index.get_level_values("race").get_indexer(later.event)
    keys = pd.MultiIndex.from_arrays([rows, later["first"], later["second"]])
    decided = chances.reindex(keys).to_numpy() * [1, 0, 1]
    return decided / decided.sum(axis=1, keepdims=True)


def ordered_logit(leads, log_margin, has_draws):
    margin = np.exp(log_margin) * has_draws
    win, loss = expit(leads - margin), expit(-leads - margin)
    return np.column_stack([win, 1 - win - loss, loss])


def calibrate(sport, leads):
    """Chances from leads, with the scale, home advantage and draw margin of the earlier rows."""
    pairs = sport.pairs
    has_draws = (pairs.outcome == 0.5).any()
    home, outcomes = pairs.home.to_numpy(), pairs.outcome.to_numpy()

    def forecast(point, rows):
        return ordered_logit(point[0] * leads[rows] + point[1] * home[rows], point[2], has_draws)

    earlier = ~sport.is_later
    best = minimize(lambda at: log_loss(forecast(at, earlier), outcomes[earlier]), [1, 0, -1])
    return best.fun, forecast(best.x, sport.is_later)


@numba.njit
def elo_leads(days, first, second, outcomes, home, step, advantage):
    ratings = np.zeros(max(first.max(), second.max()) + 1)
    leads = np.empty(len(days))
    begin = 0
    for end in range(1, len(days) + 1):
        if end == len(days) or days[end] != days[begin]:
            leads[begin:end] = ratings[first[begin:end]] - ratings[second[begin:end]]
            for at in range(begin, end):
                expected = 1 / (1 + np.exp(-leads[at] - advantage * home[at]))
                ratings[first[at]] += step * (outcomes[at] - expected)
                ratings[second[at]] -= step * (outcomes[at] - expected)
            begin = end
    return leads


def by_elo(sport):
    columns = [
        sport.pairs[name].to_numpy() for name in ["day", "first", "second", "outcome", "home"]
    ]
    advantages = (0.3, 0.5, 0.7) if sport.pairs.home.any() else (0.0,)
    grid = itertools.product(np.geomspace(0.005, 0.5, 21), advantages)
    tried = [calibrate(sport, elo_leads(*columns, *settings)) for settings in grid]
    return min(tried, key=lambda found: found[0])[1]


def list_events(sport):
    """For each match or race: its day, its items and their positions."""
    if sport.races is None:
        columns = (sport.pairs[name].tolist() for name in ("day", "first", "second", "outcome"))
        return [(day, [a, b], [1 - won, won]) for day, a, b, won in zip(*columns, strict=True)]
    races = sport.races.groupby(["day", "race"])
    return [(day, race.driver.tolist(), race.position.tolist()) for (day, _), race in races]


def rate_by_openskill(model, ratings, events):
    for _, items, positions in events:
        teams = [[ratings.get(item) or model.rating()] for item in items]
        for item, (rating,) in zip(items, model.rate(teams, ranks=positions), strict=True):
            ratings[item] = rating


def by_openskill(sport):
    """With the better of two models and three rates of drift."""
    from openskill.models import BradleyTerryFull, PlackettLuce

    sides = sport.pairs[["first", "second"]].to_numpy()
    rows_of_day = sport.pairs.groupby("day").indices
    events = list_events(sport)

    def find_leads(model):
        ratings, leads = {}, np.empty(len(sides))
        for day, own in itertools.groupby(events, lambda event: event[0]):
            for at in rows_of_day.get(day, ()):
                a, b = (ratings.get(item) or model.rating() for item in sides[at].tolist())
                leads[at] = (a.mu - b.mu) / np.sqrt(2 * model.beta**2 + a.sigma**2 + b.sigma**2)
            rate_by_openskill(model, ratings, own)
        return leads

    # On matches the two models are the same.
    kinds = [PlackettLuce] if sport.races is None else [PlackettLuce, BradleyTerryFull]
    models = [kind(tau=tau) for kind in kinds for tau in (25 / 300, 0.25, 0.75)]
    tried = [calibrate(sport, find_leads(model)) for model in models]
    return min(tried, key=lambda found: found[0])[1]


def day_ahead(folder):
    header("Sport", "Forecasts", "permlearn", "With margins", "Elo", "openskill")
    for read in (read_football, read_tennis, read_formula1):
        sport = read(folder)
        outcomes = sport.pairs.outcome[sport.is_later]
        with_margins = by_ratings(sport, margins=True) if "margin" in sport.pairs else None
        forecasts = by_ratings(sport), with_margins, by_elo(sport), by_openskill(sport)
        losses = ["" if own is None else f"{log_loss(own, outcomes):.4f}" for own in forecasts]
        row(sport.name, f"{len(outcomes):,}", *losses)


class Kickscore:
    """A constant plus a Wiener process for each item, and a constant for the home ground."""

    def __init__(self, pairs, walk):
        import kickscore
        from kickscore.kernel import Constant, Wiener

        drawn = (pairs.outcome == 0.5).mean()
        self.has_draws = drawn > 0
        self.model = kickscore.TernaryModel(1.6 * drawn) if drawn else kickscore.BinaryModel()
        self.model.add_item("home", Constant(1.0))
        kernel = Constant(0.5) + Wiener(walk, pairs.day.min() / YEAR - 1)
        for item in np.unique(pairs[["first", "second"]]).tolist():
            self.model.add_item(item, kernel)

    def learn(self, pairs):
        for (first, second, year), outcome in zip(self._sides(pairs), pairs.outcome, strict=True):
            sides = (second, first) if outcome == 0 else (first, second)
            self.model.observe(*sides, year, **({"tie": True} if outcome == 0.5 else {}))
        self.model.fit(tol=0.01, max_iter=10)
        return self

    def forecast(self, pairs):
        chances = np.array([self.model.probabilities(*sides) for sides in self._sides(pairs)])
        return chances if self.has_draws else np.insert(chances, 1, 0, axis=1)

    def _sides(self, pairs):
        for day, first, second, home in pairs[["day", "first", "second", "home"]].to_numpy():
            yield [int(first), *["home"] * int(home)], [int(second)], day / YEAR


def yearly(folder):
    """kickscore refits all its games to learn one more, so both learn only twice a year here."""
    header("Sport", "Forecasts", "permlearn", "kickscore", "permlearn's time", "kickscore's time")
    for read in (read_football, read_tennis):
        sport = read(folder)
        pairs = sport.pairs[sport.pairs.day.between(sport.cut - 8 * YEAR, sport.cut + 3 * YEAR)]
        earlier, later = pairs[pairs.day < sport.cut], pairs[pairs.day >= sport.cut]
        halves = [half for _, half in later.groupby((later.day - sport.cut) // (YEAR / 2))]

        def ours(earlier=earlier, halves=halves):
            model = Ratings(home=False).fit(as_matches(earlier), **as_arguments(earlier))
            for half in halves:
                yield model.predict_proba(half["first"], half["second"], **as_arguments(half))
                model.partial_fit(as_matches(half), **as_arguments(half))

        def theirs(pairs=pairs, earlier=earlier, halves=halves):
            tried = [Kickscore(pairs, walk).learn(earlier) for walk in (0.003, 0.01, 0.03, 0.1)]
            model = max(tried, key=lambda own: own.model.log_likelihood)
            for half in halves:
                yield model.forecast(half)
                model.learn(half)

        warm_up()
        Kickscore(pairs[:50], 0.01).learn(pairs[:50])
        runs = [processor_time(list, method()) for method in (ours, theirs)]
        losses = [f"{log_loss(np.vstack(run[1]), later.outcome):.4f}" for run in runs]
        row(sport.name, f"{len(later):,}", *losses, *(seconds(run[0]) for run in runs))


def simulate(rng, n_rows, n_items=30, n_days=1000, walk=0.0, form=0.0, jump=0.0, delta=0.0):
    """Matches, and the strengths on each day. ``walk`` is the variance gained over all the days."""
    steps = rng.normal(0, np.sqrt(walk / n_days), (n_days, n_items))
    steps[:: n_days // 10] += rng.normal(0, jump, (10, n_items))
    truth = rng.normal(0, 0.8, n_items) + steps.cumsum(axis=0)
    forms, kept = rng.normal(0, form, n_items), np.exp(-1 / 100)
    for day in range(n_days * bool(form)):
        forms = kept * forms + rng.normal(0, form * np.sqrt(1 - kept**2), n_items)
        truth[day] += forms
    days = np.sort(rng.integers(n_days, size=n_rows))
    first, second = draw_sides(rng, n_rows, n_items)
    outcome = play(rng, truth[days, first] - truth[days, second], delta)
    pairs = {"day": 1.0 * days, "first": first, "second": second, "outcome": outcome, "home": 0.0}
    return pd.DataFrame(pairs), truth - truth.mean(axis=1, keepdims=True)


def fit(pairs, **options):
    return Ratings(**options).fit(as_matches(pairs), **as_arguments(pairs))


def warm_up():
    fit(simulate(np.random.default_rng(0), 3000, walk=3)[0])


def speed(folder):
    from openskill.models import PlackettLuce

    warm_up()
    sport = read_tennis(folder)
    ours = least_time(fit, sport.pairs, repeats=2)
    theirs = processor_time(rate_by_openskill, PlackettLuce(), {}, list_events(sport))[0]
    header("Job", "Time", "Beside", "Time", "Ratio")

    def compare(job, own, other, others):
        row(job, seconds(own), other, seconds(others), f"{own / others:.2f}")

    compare("Tune and fit tennis", ours, "One pass of openskill", theirs)
    rng = np.random.default_rng(0)
    sizes = [simulate(rng, 50_000 * k, 1000, 400 * k, walk=0.5 * k)[0] for k in (1, 10)]
    runs = [[processor_time(fit, pairs[:-100]) for pairs in sizes] for _ in range(3)]
    small, large = (min(own, key=lambda run: run[0]) for own in zip(*runs, strict=True))
    compare("Tune and fit 500,000 matches", large[0], "50,000 matches", small[0])

    def add(model, pairs):
        update = copy.deepcopy(model).partial_fit
        return processor_time(update, as_matches(pairs), **as_arguments(pairs))[0]

    small, large = (
        min(add(run[1], pairs[-100:]) for _ in range(5))
        for run, pairs in zip((small, large), sizes, strict=True)
    )
    compare("Add 100 matches to 500,000", large, "Add them to 50,000", small)


SETTINGS = {
    "Steady": {},
    "Steady, 600 matches": {"n_rows": 600},
    "Steady, 30% drawn": {"delta": 1},
    "A slow walk": {"walk": 0.3},
    "A fast walk": {"walk": 3},
    "A fast walk, 30% drawn": {"walk": 3, "delta": 1},
    "A fast walk of 6 items": {"walk": 3, "n_items": 6, "n_rows": 2000},
    "A fast walk of 300 items": {"walk": 3, "n_items": 300, "n_rows": 10_000},
    "A form that fades": {"form": 0.5},
    "A jump each season": {"jump": 0.4},
}


def check(rng, n_rows=5000, **setting):
    """Whether drift is found, three coverages, and the log loss above that of pooled ratings."""
    pairs, truth = simulate(rng, n_rows, **setting)
    earlier, later = pairs[pairs.day < 900], pairs[pairs.day >= 900]
    ties = "davidson" if setting.get("delta") else "half"
    model = fit(earlier, ties=ties)
    board, paths = model.summary().query("active"), model.history()
    now = truth[int(earlier.day.max()), board.index]
    now -= now.mean()
    position = (-now).argsort().argsort() + 1
    then = truth[paths.time.to_numpy("datetime64[D]").astype(int), paths.item.astype(int)]
    pooled = Ratings(ties).fit(as_matches(earlier))
    own, other = (
        log_loss(forecaster.predict_proba(later["first"], later["second"]), later.outcome)
        for forecaster in (model, pooled)
    )
    return (
        model.drifts_,
        ((board.lower <= now) & (now <= board.upper)).mean(),
        ((paths.lower <= then) & (then <= paths.upper)).mean(),
        ((board.best <= position) & (position <= board.worst)).mean(),
        own - other,
    )


def coverage(_):
    header("Strengths", "Drift found", "Rating", "History", "Position", "Log loss less pooled")
    for name, setting in SETTINGS.items():
        rng = np.random.default_rng(0)
        *shares, loss = np.mean([check(rng, **setting) for _ in range(40)], axis=0)
        row(name, *(f"{share:.1%}" for share in shares), f"{loss:+.4f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ApproximationWarning)
    warnings.filterwarnings("ignore", "No result names")
    parts = {"day_ahead": day_ahead, "yearly": yearly, "speed": speed, "coverage": coverage}
    common.run(__doc__, parts)
