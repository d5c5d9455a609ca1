"""``--scheduler``."""

from collections.abc import Iterator
from contextlib import contextmanager

from permlearn._runtime.options import require_extra
from permlearn.exceptions import InputError


@contextmanager
def connected(scheduler: str | None) -> Iterator[None]:
    """Send Dask's and joblib's work to a scheduler, if there is one."""
    if scheduler is None:
        yield
        return
    require_extra("--scheduler", "dask", "distributed", "dask.dataframe")
    import joblib
    from distributed import Client

    try:
        client = Client(scheduler, timeout=10)
    except OSError:
        raise InputError(
            f"No Dask scheduler answers at {scheduler}.", "Check --scheduler."
        ) from None
    with client, joblib.parallel_config(backend="dask", n_jobs=-1):
        yield
