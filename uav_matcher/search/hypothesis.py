"""What a search gives: a rough pose, to be registered."""

from dataclasses import dataclass

from uav_matcher.records import Method
from uav_matcher.registration.pose import Pose
from uav_matcher.registration.surfaces import Cells

# A place that scores under this share of another is not worth a closer look.
RIVAL_SHARE = 0.55


@dataclass(frozen=True, eq=False)
class Hypothesis:
    pose: Pose
    # How far it stands above chance. Only the scores of one search compare.
    score: float
    method: Method
    # The frame's codes, if the search has made them.
    cells: Cells | None = None
