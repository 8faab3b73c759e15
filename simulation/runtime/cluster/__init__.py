"""Local models and users' agents on Ray actors. The driver keeps the store, the budget and hosted agents."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from unittest import mock

from agents import Agent, Preflight
from domains import InputError

LOCAL = "local"
# A cluster of one machine listens on loopback only, and reports to nobody.
PRIVATE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


@contextmanager
def connect(address: str) -> Iterator[Callable[[Agent, Preflight, int], Agent]]:
    """Join the cluster at `address`, or start a local one, and yield the maker of agents' stand-ins."""
    with mock.patch.dict(os.environ, PRIVATE if address == LOCAL else {}):
        try:
            import ray
        except ImportError as error:
            raise InputError('A cluster needs Ray. In the clone, run: pip install ".[cluster]"') from error
        is_ours = not ray.is_initialized()
        if is_ours:
            options = {"include_dashboard": False} if address == LOCAL else {}
            # Even with no dashboard and no usage reports, Ray's API server asks the cloud providers'
            # metadata addresses where it runs, and it has no switch. Actors do not need it.
            with mock.patch("ray._private.node.Node.start_api_server", create=True):
                try:
                    ray.init(address, logging_level="ERROR", **options)  # type: ignore[arg-type]
                except (ConnectionError, ValueError) as error:
                    raise InputError(f"Cannot reach a Ray cluster at {address!r}: {error}") from error
    from simulation.runtime.cluster.remote import RemoteAgent

    try:
        yield RemoteAgent
    finally:
        if is_ours:
            ray.shutdown()
