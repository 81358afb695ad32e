"""Finite models, and solvers whose answers come with a true error bound."""
