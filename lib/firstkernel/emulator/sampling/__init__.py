"""Decides which blocks and which iterations a sampled launch runs, and what each stands for.

- `influence` finds what decides each index, branch and trip count, and `loop_facts` what follows
  from that for one loop.
- `slices` runs only the statements that decide control flow, for very many threads at once.
  `rough_costs` and `loop_slices` make such slices.
- From their costs, `strata` picks blocks for `block_choice`, and iterations for a `forecast`.
- `sampler` decides, as the blocks run, when to truncate a loop. `truncation` runs the rest of it.
"""
