"""ROS 1 and ROS 2 bags as flights, with no ROS installed."""
