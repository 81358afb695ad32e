"""The run driver, with its folder, checkpoints, metrics and evaluation."""
