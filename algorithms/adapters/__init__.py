"""Other people's learners, behind our protocols."""
