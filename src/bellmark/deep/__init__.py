"""Learners built on PyTorch. The settings modules import neither PyTorch nor Numba."""
