"""Start the matcher: ros2 launch uav_matcher matcher.launch.py map:=site.uavmap"""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare


def generate_launch_description() -> LaunchDescription:
    shipped = PathJoinSubstitution([FindPackageShare("uav_matcher"), "config", "matcher.yaml"])
    arguments = [
        ("map", None, "The map, from `uav-matcher build-map`."),
        ("image", "image", "The camera's Image or CompressedImage topic."),
        ("camera_info", "camera_info", "The camera's CameraInfo topic."),
        ("config", shipped, "A ROS parameter file."),
        ("use_sim_time", "false", "Stamp diagnostics with /clock."),
    ]
    node = Node(
        package="uav_matcher",
        executable="matcher_node",
        name="uav_matcher",
        output="screen",
        parameters=[
            LaunchConfiguration("config"),
            {
                "map": ParameterValue(LaunchConfiguration("map"), value_type=str),
                "use_sim_time": ParameterValue(
                    LaunchConfiguration("use_sim_time"), value_type=bool
                ),
            },
        ],
        remappings=[(topic, LaunchConfiguration(topic)) for topic in ("image", "camera_info")],
    )
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in arguments
    ]
    return LaunchDescription([*declared, node])
