"""PSO-ASV from end to end: fit a scale range on some ground, and judge it on other ground."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from uav_matcher.calibration.baselines import published_baselines
from uav_matcher.calibration.budget import frame_ms
from uav_matcher.calibration.fitness import Ladder, Ranking, Scorer, mean_average_precision
from uav_matcher.calibration.neighbours import Search
from uav_matcher.calibration.sources import Data, gather_trials
from uav_matcher.calibration.split import FEWEST_IN_A_PART, split_by_ground
from uav_matcher.calibration.swarm import BOUNDS, FIXED_RANGE, Swarm, SwarmSettings, run_swarm
from uav_matcher.calibration.trials import Trial
from uav_matcher.config import POOLINGS, DescriptorSettings, Settings, scale_range
from uav_matcher.errors import InputError
from uav_matcher.features.extractor import Extractor

FOUND, STARTING = "Calibrated", "Starting settings"
# The scales at which the report shows the fitness.
SURVEYED = np.geomspace(*BOUNDS, 10)
# The ladder takes 10 kB a keypoint, for about two thirds of them.
MOST_KEYPOINTS = 500_000

_COUNTS = (1, 2, 3, 5, 10)
# Under a time budget, fewer scales win unless more of them add this share to the mAP.
_WORTHWHILE = 0.02
# Unrelated images stay far below this.
_LEAST_MAP = 0.01


@dataclass(frozen=True)
class Goal:
    """What to search. None keeps the starting settings' own, or lets a `budget_ms` choose."""

    scale_count: int | None = None
    pooling: str | None = None
    budget_ms: float | None = None
    swarm: SwarmSettings = field(default_factory=SwarmSettings)


@dataclass(frozen=True)
class Run:
    """One swarm, for one pooling and number of scales, and the best that it found."""

    descriptor: DescriptorSettings
    swarm: Swarm
    frame_ms: float


@dataclass(frozen=True)
class Calibration:
    """`survey` is the fitness at pairs of `SURVEYED`. `rankings` are of the `held` trials."""

    starting: Settings
    origin: str
    fit: list[Trial]
    held: list[Trial]
    runs: list[Run]
    best: Run
    exact_fitness: float
    survey: np.ndarray
    rankings: dict[str, list[Ranking]]
    starting_over_budget: bool

    @property
    def gain(self) -> tuple[float, float]:
        """In held-out mAP over the starting settings, and its standard error."""
        pairs = zip(self.rankings[FOUND], self.rankings[STARTING], strict=True)
        gains = [found.average_precision - old.average_precision for found, old in pairs]
        return float(np.mean(gains)), float(np.std(gains, ddof=1) / math.sqrt(len(gains)))

    @property
    def improved(self) -> bool:
        gain, error = self.gain
        return gain > error

    @property
    def adopted(self) -> bool:
        return self.improved or self.starting_over_budget

    @property
    def settings(self) -> Settings:
        return (
            replace(self.starting, descriptor=self.best.descriptor)
            if self.adopted
            else self.starting
        )


def calibrate(data: Data, settings: Settings, goal: Goal) -> Calibration:
    if 2 * data.most_pairs * data.keypoints > MOST_KEYPOINTS:
        raise InputError(f"--pairs times --keypoints may be at most {MOST_KEYPOINTS // 2:,}")
    forms, extractor = _forms(settings.descriptor, goal), Extractor.load(settings)
    trials, origin = gather_trials(data, settings, goal.swarm.seed)
    fit, held = split_by_ground(trials, goal.swarm.seed)
    if min(len(fit), len(held)) < FEWEST_IN_A_PART:
        raise InputError(
            f"{data}: too few pairs on separate ground to fit on some and test on others"
        )

    typical = sorted((trial.frame for trial in fit), key=lambda f: f.image.size)[len(fit) // 2]
    cost_ms = cache(lambda descriptor: frame_ms(descriptor, settings, typical))
    budget_ms = goal.budget_ms or math.inf
    if not (affordable := [form for form in forms if cost_ms(form) <= budget_ms]):
        least_ms = min(map(cost_ms, forms))
        raise InputError(
            f"--budget-ms: the quickest descriptor takes {least_ms:.0f} ms here; "
            "allow more, or lower localize.max_keypoints"
        )

    fitting = Scorer(fit, settings.runtime.threads)
    ladder = Ladder(fitting, extractor)

    @cache
    def run(form: DescriptorSettings) -> Run:
        title = f"Searching {form.pooling}, n = {len(form.patch_scales)}"
        swarm = run_swarm(_fitness(ladder, form), goal.swarm, title)
        if swarm.best_fitness < _LEAST_MAP:
            raise InputError(
                f"{data}: next to nothing matches ({swarm.best_fitness:.1%} mAP); "
                "do the pairs show the same ground, and are the homographies right?"
            )
        runs.append(Run(_over(form, *swarm.best), swarm, cost_ms(form)))
        return runs[-1]

    runs: list[Run] = []
    best = _choose(affordable, run)
    fitness = _fitness(ladder, best.descriptor)
    survey = [[fitness(s, l) if s <= l else np.nan for s in SURVEYED] for l in SURVEYED]  # noqa: E741

    def exactly(scorer: Scorer, descriptor: DescriptorSettings) -> list[Ranking]:
        scales = descriptor.patch_scales
        search = Search.in_flight(descriptor.code, len(scales))
        return scorer.exactly(extractor, scales, descriptor.pooling, search)

    judging = Scorer(held, settings.runtime.threads)
    rivals = {
        FOUND: best.descriptor,
        STARTING: settings.descriptor,
        "Fixed range": _over(best.descriptor, *FIXED_RANGE),
        "λ = 1": _form(settings.descriptor, "mean", 1),
    }
    return Calibration(
        starting=settings,
        origin=origin,
        fit=fit,
        held=held,
        runs=runs,
        best=best,
        exact_fitness=mean_average_precision(exactly(fitting, best.descriptor)),
        survey=np.array(survey),
        rankings={label: exactly(judging, descriptor) for label, descriptor in rivals.items()}
        | published_baselines(judging, settings),
        starting_over_budget=cost_ms(settings.descriptor) > budget_ms,
    )


def _forms(starting: DescriptorSettings, goal: Goal) -> list[DescriptorSettings]:
    """Each pooling and number of scales that may be chosen, at a range still to be searched."""
    counts, poolings = (len(starting.patch_scales),), (starting.pooling,)
    if goal.budget_ms:
        counts, poolings = _COUNTS, POOLINGS  # type: ignore[assignment]
    forms = [
        _form(starting, pooling, count)
        for pooling in ([goal.pooling] if goal.pooling else poolings)
        for count in ([goal.scale_count] if goal.scale_count else counts)
        if count > 1 or pooling == "mean"
    ]
    if not forms:
        raise InputError(f"{goal.pooling or starting.pooling} pooling needs --scales of 2 or more")
    return forms


def _form(starting: DescriptorSettings, pooling: str, count: int) -> DescriptorSettings:
    code = starting.code
    if code == "asv_2m" and pooling != "asv_1m":
        code = DescriptorSettings.code
    return replace(starting, pooling=pooling, code=code, patch_scales=scale_range(0.5, 1.5, count))


def _over(form: DescriptorSettings, smallest: float, largest: float) -> DescriptorSettings:
    return replace(form, patch_scales=_scales(smallest, largest, len(form.patch_scales)))


def _scales(smallest: float, largest: float, count: int) -> tuple[float, ...]:
    """To two decimals: a profile is read by people, and finer steps change nothing."""
    return scale_range(round(smallest, 2), round(largest, 2), count)


def _fitness(ladder: Ladder, form: DescriptorSettings) -> Callable[[float, float], float]:
    """The mAP of the search that flies."""
    count = len(form.patch_scales)

    @cache
    def at(scales: tuple[float, ...]) -> float:
        search = Search.in_flight(form.code, count)
        return mean_average_precision(ladder.rankings(scales, form.pooling, search))

    return lambda smallest, largest: at(_scales(smallest, largest, count))


def _choose(forms: list[DescriptorSettings], run: Callable[[DescriptorSettings], Run]) -> Run:
    """The best pooling at its most scales, and then as few scales as do nearly as well."""
    fullest = {form.pooling: form for form in forms}
    best = max(map(run, fullest.values()), key=lambda found: found.swarm.best_fitness)
    enough = best.swarm.best_fitness / (1 + _WORTHWHILE)
    fewer = (run(form) for form in forms if form.pooling == best.descriptor.pooling)
    return next(found for found in fewer if found.swarm.best_fitness >= enough)
