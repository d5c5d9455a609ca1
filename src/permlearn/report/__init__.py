"""A one-page HTML report on a set of rankings. Needs the ``plot`` extra."""

from permlearn._runtime.options import require_extra

require_extra("A report", "plot", "matplotlib", "jinja2")

from permlearn.report._page import write_report  # noqa: E402

__all__ = ["write_report"]
