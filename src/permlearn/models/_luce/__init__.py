"""The Plackett-Luce model: its likelihood, and how that is maximised."""
