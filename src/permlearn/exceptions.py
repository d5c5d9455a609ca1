"""The warnings that permlearn gives. Bad input raises a plain ``ValueError``."""

__all__ = ["ApproximationWarning", "DataWarning", "NotOptimalWarning"]


class NotOptimalWarning(UserWarning):
    """A ranking is the best one found, but was not proved optimal in the time allowed."""


class ApproximationWarning(UserWarning):
    """An answer is approximate, unconverged or cut short."""


class DataWarning(UserWarning):
    """The data were accepted, but perhaps do not mean what they were taken to mean."""
