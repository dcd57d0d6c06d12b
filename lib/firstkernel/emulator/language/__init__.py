"""The first pass: check a kernel's syntax tree, type it, and build the steps that run it."""
