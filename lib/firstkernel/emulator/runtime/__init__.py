"""Runs a kernel in the typed form, for many threads in lock-step, and checks what they do.

`launch` divides a launch into batches, `closures` runs the kernel for the `lanes` of one, and every
memory access passes through `access`, which calls the checks and the observers.
"""
