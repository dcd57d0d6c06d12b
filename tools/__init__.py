"""Maintainers' tools, which record and test the notebooks and build the site."""
