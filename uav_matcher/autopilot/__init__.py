"""MAVLink in and out. North, east and down appear here and nowhere else."""
