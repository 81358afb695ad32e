"""What every layer shares: settings, protocols, errors, seeding and the agent file."""
