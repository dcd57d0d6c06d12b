"""Regenerates the constraints files from pyproject.toml. Needs uv on the PATH."""

import subprocess

from tools.course import ROOT

_EXTRAS = ["lab", "site", "slides", "browser", "test", "triton"]

#: Extra requirements, where the newest version that pyproject.toml allows is the wrong one.
_PER_CUDA_REQUIREMENTS: dict[str, list[str]] = {
    "cu12": [],
    # The first CUDA 13 release is never newer than a CUDA 13 driver.
    "cu13": ["cuda-toolkit==13.0.*", "nvidia-nvjitlink==13.0.*", "cuda-bindings==13.3.1"],
}
_COMMON_REQUIREMENTS = [
    "hatchling",  # these two build the editable install
    "editables",
    "cuda-core==1.2.0",  # like cuda-bindings above, the version that was tested on a GPU
    "argon2-cffi-bindings<26",  # later releases of these two don't install on Intel Macs
    "nbconvert<7.18",
]


def resolve(cuda: str) -> list[str]:
    """Return pins for every platform, with markers where one version can't serve them all."""
    command = [
        "uv",
        "pip",
        "compile",
        "pyproject.toml",
        "-",
        "--universal",
        "--python-version=3.11",
    ]
    command += ["--quiet", "--no-header", "--no-annotate", "--fork-strategy=fewest"]
    command += [f"--extra={extra}" for extra in [*_EXTRAS, cuda]]
    wanted = "\n".join(_COMMON_REQUIREMENTS + _PER_CUDA_REQUIREMENTS[cuda])
    return subprocess.check_output(command, input=wanted, cwd=ROOT, text=True).splitlines()


def write(name: str, purpose: str, pins: list[str]) -> None:
    header = f"# {purpose} Written by `python -m tools.pin`."
    (ROOT / name).write_text("\n".join([header, *pins, ""]), encoding="utf-8", newline="\n")


def main() -> None:
    pins = {cuda: resolve(cuda) for cuda in _PER_CUDA_REQUIREMENTS}
    common = [pin for pin in pins["cu13"] if pin in pins["cu12"]]
    write("constraints.txt", "The versions that run.py installs.", common)
    for cuda, all_pins in pins.items():
        own = [pin for pin in all_pins if pin not in common]
        write(f"constraints-{cuda}.txt", f"Beside constraints.txt, for the {cuda} extra.", own)


if __name__ == "__main__":
    main()
