"""Estimates a launch's time on a card, from its typed form and a sample of its blocks.

- `statements` and `expressions` go through the typed form as a compiler would, with `values`,
  `accesses` and `prices`. The result is the `instructions` of each statement.
- `work` multiplies those by how often the `sample` runs them, and adds its memory traffic.
- `model` turns that into seconds, with `caches` and a card's constants from `cards`, which
  `calibration` measures with `probes`. `estimate` presents the result, and `caveats` says how far
  to trust it.
"""
