"""The second pass: run a typed kernel for many threads at a time, and watch for bugs."""
