"""Many machines, through joblib's Dask backend."""

import contextlib
from collections.abc import Iterator

from alfagent.errors import InputError, import_extra

CONNECT_SECONDS = 10


@contextlib.contextmanager
def dask_cluster(address: str) -> Iterator[None]:
    """Within this, episodes are played by the workers of the Dask scheduler at `address`."""
    import joblib

    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client, joblib.parallel_config(backend="dask"):
        yield
