"""Bandits: one set of rules for simulation, live use and replay, and estimates from logs."""
