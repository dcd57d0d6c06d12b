"""Decides which blocks and which iterations a sampled launch runs, and what each stands for.

- `influence` finds what decides each index, branch and trip count, and `loop_facts` what
  follows from that for one loop.
- `slices` runs only the statements that decide control flow, for very many threads at once.
- With those, `block_choice` picks the blocks, and `trip_counts` says when a loop will end.
- `sampler` decides, as the blocks run, when to truncate a loop. `truncation` runs the rest of it.
"""
