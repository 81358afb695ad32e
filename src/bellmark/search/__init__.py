"""Planning by simulation: tree search in games with any evaluator, and in single-agent models."""
