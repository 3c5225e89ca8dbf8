"""The ROS 2 node: messages and threads around the one tracker."""
