"""The model behind a leaderboard."""
