"""Murphy's learners."""
