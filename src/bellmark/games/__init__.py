"""The rules of two-player board games: ours, and the way in for the user's own."""
