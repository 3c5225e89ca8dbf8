import pytest

from support import shoot


@pytest.fixture
def peer():
    import rclpy

    from peers import Peer

    rclpy.init()
    peer = Peer()
    yield peer
    peer.node.destroy_node()
    rclpy.shutdown()


@pytest.fixture(scope="module")
def picture(flown):
    return shoot(flown, (0, 0, 90), (90, 0, 0)).image
