"""Builds the course as a static website: a Sphinx book to read, and JupyterLite to run it in."""

#: JupyterLite's folder. Never rename it: the IndexedDB with a student's work is named after it.
LITE = "lite"


class SiteError(Exception):
    """The site can't be built. The message names the cause and the fix."""
