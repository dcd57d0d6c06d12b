import pytest
from hypothesis import settings

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        from firstkernel import device_info

        if device_info().backend != "gpu":
            pytest.skip("needs an NVIDIA GPU")
