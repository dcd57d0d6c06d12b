"""Grades submitted notebooks for `firstkernel grade`. Nothing here is public. It has three stages:

1. Find the submissions (submissions.py). listing.py and archives.py build a tree of the files,
   filenames.py, reading.py and contents.py classify each, and senders.py groups them by student.
2. Run them (batch.py). runner.py grades one notebook. cells.py, modules.py and plan.py choose the
   cells to run, kernel.py supervises the Jupyter kernel, and judge.py checks the answers inside it.
3. Write the results. sheet.py makes the spreadsheet and feedback.py the pages.

records.py has the data that passes between the stages.
"""
