"""Rules for choosing an action from its estimated value."""
