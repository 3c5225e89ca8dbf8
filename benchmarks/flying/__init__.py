"""The parts of navigation.py: smooth flights with an airframe's sensors, and their frames."""
