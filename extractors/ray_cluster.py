"""Joining a Ray cluster, or starting a private one on this machine."""

import os
import secrets
import signal
import site
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

from extractors.errors import BackboneError, first_line

_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": "error"}
_HOME_VARIABLES = ("HOME", "USERPROFILE")  # where Python looks for the home folder on POSIX, and on Windows
_STOP_SIGNAL = getattr(signal, "SIGBREAK", signal.SIGTERM)  # the one that Ray handles on Windows, and elsewhere


def private_environment(home: str | os.PathLike[str]) -> dict[str, str]:
    """Variables under which a Ray node listens on loopback alone, wants a token, and contacts nobody.

    Even with usage reporting off, a head asks the clouds' metadata addresses where it runs, unless it finds this file.
    """
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    return {
        **dict.fromkeys(_HOME_VARIABLES, str(home)),
        "PYTHONUSERBASE": site.getuserbase(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # despite its name, this keeps Ray to loopback on Linux too
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }


@contextmanager
def connected(address: str) -> Iterator[None]:
    """`address` is "local", "auto" or HOST:PORT. A connection that the host program has made is used as it is."""
    if "://" in address:
        raise BackboneError(f"Ray Data cannot work through {address}; run on a node of the cluster, with HOST:PORT.")
    if find_spec("ray") is None:
        where = (
            "Ray has no build for this Python, so use Python 3.14"
            if sys.version_info >= (3, 15)
            else "Ray is not installed"
        )
        raise BackboneError(f'{where}; add the extra with: pip install ".[ray]"')
    with ExitStack() as resources:
        if "RAY_USAGE_STATS_ENABLED" not in os.environ:  # Ray Data reads this in the driver, long after the start
            os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
            resources.callback(os.environ.pop, "RAY_USAGE_STATS_ENABLED", None)
        with ExitStack() as starting:
            # Or a thread that outlives the connection would start a cluster of its own, with Ray's defaults.
            starting.enter_context(patch.dict(os.environ, RAY_ENABLE_AUTO_CONNECT="0"))
            options = dict(_QUIET)
            if address == "local":
                real_home = dict.fromkeys(_HOME_VARIABLES, str(Path.home()))
                options |= {"include_dashboard": False, "runtime_env": {"env_vars": real_home}}
                home = resources.enter_context(tempfile.TemporaryDirectory())
                starting.enter_context(patch.dict(os.environ, private_environment(home)))
                # Ray reads the loopback switch on import, which the host program may have done already.
                starting.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            # Under `uv run`, Ray would upload the working folder, with the user's pictures and state.
            starting.enter_context(patch("ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
            import ray

            if not ray.is_initialized():
                try:
                    with _stop_handler_kept():
                        ray.init(address, **options)
                except Exception as error:
                    raise BackboneError(f"Cannot use Ray at {address}: {first_line(error)}") from error
                resources.callback(_stop_handler_kept()(ray.shutdown))
        yield


@contextmanager
def _stop_handler_kept() -> Iterator[None]:
    """Ray sets its own handler when it starts, and resets the signal when it ends. The host program's is put back."""
    handler = signal.getsignal(_STOP_SIGNAL)
    try:
        yield
    finally:
        if handler is not None and threading.current_thread() is threading.main_thread():
            signal.signal(_STOP_SIGNAL, handler)
