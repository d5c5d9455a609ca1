"""What the filter assumes, all of which is tuned."""

from typing import NamedTuple


class Settings(NamedTuple):
    """The laws of the strengths and of the results. By default nothing drifts."""

    spread: float = 1.0  #: the variance of a newcomer's level
    handicap: float = 0.0  #: how far a newcomer starts below an established field
    walk: float = 0.0  #: the variance that a level gains in a unit of time
    form: float = 0.0  #: the variance of the form
    form_time: float = 1.0  #: the time in which the form fades to 1/e
    experience: float = 0.0  #: the level that an item gains over a long career
    experience_count: float = 1.0  #: the comparisons after which it has gained half of that
    absence: float = 0.0  #: the level that it loses for each e-fold of time away
    absence_time: float = 1.0  #: the absence at which that loss sets in
    delta: float = 0.0  #: the odds of a draw against one side's win, between equals
    is_davidson: float = 0.0  #: 1 if a lead gives the odds of a decided game, not the mean score
    margin: float = 0.0  #: the winner's mean margin between equals
    margin_slope: float = 0.0  #: what each unit of the winner's lead adds to that
    margin_noise: float = 1.0  #: the variance of a margin

    @property
    def drifts(self) -> bool:
        return self.walk > 0
