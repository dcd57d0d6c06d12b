"""Grades submitted notebooks for `firstkernel grade`. Nothing here is public. It has three stages:

1. Find the submissions (submissions.py). listing.py and archives.py build a tree of the files,
   platforms.py reads who sent each, and filenames.py, reading.py and contents.py classify it.
   matching.py gives the files to the students of roster.py, and senders.py groups any others.
   mixups.py stops a run on the wrong exercises.
2. Run them (batch.py). runner.py grades one notebook. cells.py, modules.py and plan.py choose the
   cells to run, kernel.py supervises the Jupyter kernel, and judge.py checks the answers inside it.
   written.py collects the text of a written answer.
3. Write the results. by_hand.py adds the teacher's own marks, sheet.py makes the spreadsheet,
   feedback.py the pages, and upload.py what goes back to the platform. results_json.py
   writes Gradescope's results instead.

records.py has the data that passes between the stages, and tables.py reads and writes CSV.
"""
