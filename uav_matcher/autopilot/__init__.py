"""MAVLink in and out."""
