"""What is published keeps every doubt that was weighed."""

from dataclasses import replace

import numpy as np
import pytest

from uav_matcher import Prior, Reason

PRIOR = Prior(agl_m=90, yaw_deg=0, pitch_deg=0, roll_deg=0)


def shifted(candidate, east_m, share=1.0):
    """The same match further east, with this share of its log odds."""
    fit = candidate.registration
    parts = {
        name: replace(part, points_m=np.add(part.points_m, (east_m, 0, 0)))
        for name, part in (("cells", fit.cells), ("blocks", fit.blocks))
    }
    moved = replace(fit, pose=fit.pose.moved((east_m, 0)), **parts)
    # A larger search takes away the rest of them.
    searched_m2 = candidate.searched_m2 * np.exp((1 - share) * candidate.log_odds)
    return replace(candidate, registration=moved, searched_m2=searched_m2)


@pytest.fixture(scope="module")
def decided(localizer, film):
    frame = film.frame((0, 0, 90))
    (best,) = localizer.candidates(frame, PRIOR)
    return best, lambda *others: localizer.decide(frame, PRIOR, [best, *others])


def test_a_rival_pose_at_the_same_place_widens_the_covariance(decided):
    best, decide = decided
    added_m2 = decide(shifted(best, 8)).covariance - decide().covariance
    # Midway between the two, at even odds.
    assert added_m2[:2, :2] == pytest.approx(np.diag([4**2, 0]), abs=0.1)


def test_rival_places_are_handed_on_with_their_probabilities(decided):
    best, decide = decided
    refusal = decide(shifted(best, 80), shifted(best, -80, 0.1))
    assert refusal.reason is Reason.AMBIGUOUS
    assert [pose.probability for pose in refusal.hypotheses] == pytest.approx(
        [0.5, 0.5, 0], abs=1e-3
    )
    assert sorted(pose.position_m[0] for pose in refusal.hypotheses[:2]) == pytest.approx(
        [0, 80], abs=2
    )


def test_a_much_weaker_place_is_no_rival(decided):
    best, decide = decided
    fix = decide(shifted(best, 80, 0.3))
    np.testing.assert_array_equal(fix.hypotheses[0].covariance, fix.covariance)
    np.testing.assert_array_equal(fix.position_m, decide().position_m)


def test_a_larger_search_needs_more_evidence(decided):
    best, _ = decided
    assert replace(best, searched_m2=100 * best.searched_m2).log_odds == pytest.approx(
        best.log_odds - np.log(100)
    )
