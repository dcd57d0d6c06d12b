"""Numbers as Numba types them and as a GPU computes them."""
