"""The errors and warnings that permlearn gives. Each holds its ``fault`` and its ``advice``."""

from typing import Self

__all__ = ["ApproximationWarning", "DataWarning", "InputError", "NotOptimalWarning"]


class _Advised(Exception):
    def __init__(self, fault: str, advice: str = "") -> None:
        super().__init__(fault + " " + advice if advice else fault)
        self.fault, self.advice = fault, advice

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (self.fault, self.advice)


class InputError(_Advised, ValueError):
    """The data or an option cannot be used as they are.

    Parameters
    ----------
    fault : str
        What is wrong, with the row, the item or the option. It is kept as an attribute.
    advice : str
        What to do about it, if the fault does not make that plain. It is kept too.
    """


class NotOptimalWarning(_Advised, UserWarning):
    """A ranking is the best one found, but was not proved optimal in the time allowed."""


class ApproximationWarning(_Advised, UserWarning):
    """An answer is approximate, unconverged or cut short."""


class DataWarning(_Advised, UserWarning):
    """The data were accepted, but perhaps do not mean what they were taken to mean."""
