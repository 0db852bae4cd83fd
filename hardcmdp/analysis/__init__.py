"""Batch Q-learning on the table of a real trial. `fit.fit_table` is the way in.

The statistics are in `learning` (the backward regression), `bootstrap` (the coefficients' intervals), and `weighting`
and `regimes` (the weighted values). Before them, `plans` holds what the user or `designs` says, `reading` turns a file
into columns, `matrices` turns columns into features, and `cohort` and `options` say who takes part at each stage and
what they could have been given. After them, `rules`, `summary`, `figure` and `result` present the fit, and `prediction`
applies it to new patients.
"""
