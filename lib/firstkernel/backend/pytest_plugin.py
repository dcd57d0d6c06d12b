"""The pytest plugin for `--firstkernel`. Every pytest run loads it, so it imports little."""

import pytest

from firstkernel.backend import swap


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--firstkernel",
        action="store_true",
        help="run numba.cuda code in firstkernel's emulator, which needs no GPU and names bugs",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Swap before any conftest.py is imported, since one may import kernels."""
    _swap(early_config, early_config.known_args_namespace.firstkernel)


def pytest_configure(config: pytest.Config) -> None:
    """Swap here if this plugin was loaded late, by a conftest.py's `pytest_plugins`."""
    _swap(config, config.option.firstkernel)


def pytest_report_header(config: pytest.Config) -> list[str]:
    return ["firstkernel: numba.cuda is the emulator"] if config.option.firstkernel else []


def _swap(config: pytest.Config, wanted: bool) -> None:
    if wanted and not swap.is_installed():
        swap.install()
        config.add_cleanup(swap.uninstall)
