"""The Python front end: it types a kernel by Numba's rules, and translates it to the typed form.

Start at `kernels.translate`. `statements` and `expressions` walk the syntax tree, and the other
modules each type one kind of construct. What Numba's compiler refuses is refused here.
"""
