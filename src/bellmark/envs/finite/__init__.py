"""Finite worlds. Each is defined once, as its transitions, and gives both an exact model and an environment."""
