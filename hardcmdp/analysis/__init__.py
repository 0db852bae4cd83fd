"""Batch Q-learning on the table of a real trial. `fit.fit_table` is the way in.

The statistics are in `learning` (the backward regression) and `weighting` (the held-out value). Before them, `reading`
turns a file into columns, `formulas` and `matrices` turn columns into features, and `cohort` says who takes part at
each stage. After them, `rules` and `result` put the fit into words.
"""
