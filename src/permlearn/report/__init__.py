"""What a set of rankings shows, as tables and as one HTML page."""

from permlearn.report._analyze import analyze
from permlearn.report._findings import describe_fit, pvalue_in_words
from permlearn.report._labels import percent
from permlearn.report._page import require_page, write_page, write_report
from permlearn.report._result import Analysis

# The public names. The other imports are for permlearn's own packages, and may change.
__all__ = ["Analysis", "analyze", "write_report"]
