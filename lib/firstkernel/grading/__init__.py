"""Grades submitted notebooks. `batch.grade_all` is the way in; the package is not public.

submissions finds and reads the files, cells and plan decide what to run, kernel supervises a
process, judge works inside it, runner grades one notebook, and sheet and feedback write it down.
"""
