"""What `--pyodide DIR` puts in the site."""

import json

import pytest

pytest.importorskip("jupyterlite_pyodide_kernel", reason="needs the `site` extra")

from tools.site import bundle, lite


def test_only_the_packages_that_the_site_needs_are_copied_and_offered(tmp_path):
    needed = [*bundle.PYODIDE_PACKAGES, "python-dateutil", "six"]
    packages = {name: {"file_name": f"{name}.whl", "depends": []} for name in [*needed, "scipy"]}
    packages["matplotlib"]["depends"] = ["numpy", "Python_Dateutil"]
    packages["python-dateutil"]["depends"] = ["six"]
    lock = {"info": {"python": f"{lite.PYODIDE_PYTHON_VERSION}.2"}, "packages": packages}
    (tmp_path / "pyodide-lock.json").write_text(json.dumps(lock))
    for name in [*lite._RUNTIME, *(f"{name}.whl" for name in packages)]:
        (tmp_path / name).touch()

    lite._copy_distribution(tmp_path, out := tmp_path / "out")
    expected = {"pyodide-lock.json", *lite._RUNTIME, *(f"{name}.whl" for name in needed)}
    assert {path.name for path in out.iterdir()} == expected
    del packages["scipy"]
    assert json.loads((out / "pyodide-lock.json").read_bytes()) == lock
