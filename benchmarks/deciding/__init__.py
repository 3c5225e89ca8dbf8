"""The parts of decision.py: its grounds, its trials, and its regression."""
