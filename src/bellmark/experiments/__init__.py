"""Many runs: sweeps, tuning, and what their scores say."""
