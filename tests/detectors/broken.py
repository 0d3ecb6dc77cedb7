"""Detectors with one fault each, to show that the conformance checks can fail."""

import numpy as np

from streamod.detectors.gaussian.model import GaussianModel, GaussianSettings
from tests.detectors import conformance

SETTINGS = GaussianSettings(features=["a", "b", "c"])
WIDTH = 3


class Sound(GaussianModel):
    def __init__(self):
        super().__init__(SETTINGS, WIDTH)


class ScoresZeroWhileWarmingUp(Sound):
    def run(self, rows):
        scores = super().run(rows)
        scores.verdicts["score"][np.isnan(scores.verdicts["score"])] = 0
        return scores


class SkipsTheFirstOfABatch(Sound):
    def run(self, rows):
        return super().run(rows._replace(learn=rows.learn & (np.arange(len(rows.learn)) > 0)))


class SharesOneBaseline(Sound):
    def run(self, rows):
        return super().run(rows._replace(slots=np.zeros_like(rows.slots)))


class CentresOnTheBatch(Sound):
    def run(self, rows):
        return super().run(rows._replace(values=rows.values - np.nanmean(rows.values)))


class LearnsFirst(Sound):
    def run(self, rows):
        twice = [np.repeat(column, 2, axis=0) for column in rows]
        twice[-1][1::2] = False
        scores = super().run(rows._make(twice))
        return scores._make(column[1::2] for column in scores)


class KeepsAnOriginOutsideItsState(Sound):
    origin = None

    def run(self, rows):
        if self.origin is None:
            self.origin = np.nanmax(rows.values[0])
        return super().run(rows._replace(values=rows.values - self.origin))


class AlwaysLearns(Sound):
    def run(self, rows):
        return super().run(rows._replace(learn=np.ones_like(rows.learn)))


class Hoards(Sound):
    history = ()

    def run(self, rows):
        self.history += (rows.values,)
        return super().run(rows)


class DividesByTheDeviation(Sound):
    def run(self, rows):
        scores = super().run(rows)
        with np.errstate(all="ignore"):
            scores.verdicts["score"] /= self.state["moments"]["deviation"].max()
        return scores


class Overflows(Sound):
    def run(self, rows):
        scores = super().run(rows)
        with np.errstate(all="ignore"):
            scores.verdicts["score"] += 0 * np.nancumsum(rows.values[:, 0] ** 2)
        return scores


class FillsInZeros(Sound):
    def run(self, rows):
        return super().run(rows._replace(values=np.nan_to_num(rows.values)))


CAUGHT_BY = {
    conformance.answers_in_full: ScoresZeroWhileWarmingUp,
    conformance.ignores_how_batches_are_cut: SkipsTheFirstOfABatch,
    conformance.ignores_other_series: SharesOneBaseline,
    conformance.never_looks_ahead: CentresOnTheBatch,
    conformance.scores_before_it_learns: LearnsFirst,
    conformance.carries_on_after_a_restore: KeepsAnOriginOutsideItsState,
    conformance.starts_afresh_in_a_cleared_slot: KeepsAnOriginOutsideItsState,
    conformance.stays_as_it_is_when_frozen: AlwaysLearns,
    conformance.keeps_a_bounded_state: Hoards,
    conformance.is_quiet_on_constants: DividesByTheDeviation,
    conformance.survives_huge_values: Overflows,
    conformance.notices_a_spike_after_faulty_readings: AlwaysLearns,
    conformance.does_not_take_missing_for_zero: FillsInZeros,
}
