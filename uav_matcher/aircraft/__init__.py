"""What the aircraft says and needs, with no ROS or MAVLink imported: live, and in bags alike."""
