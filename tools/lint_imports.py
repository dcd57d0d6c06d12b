"""Runs import-linter on the contracts in pyproject.toml. It has no `python -m` entry point."""

from importlinter.cli import lint_imports_command

if __name__ == "__main__":
    lint_imports_command(["--no-cache"])
