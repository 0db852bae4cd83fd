"""Nair & Doshi-Velez's learners."""
