"""Solvers, tabular learners and bandits, a step at a time, with all that there is to see after each."""
