import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import OneClassSVM

from streamod.detectors.svm.model import OneClassSvmSettings
from tests.detectors.driving import feed, rows_of

UNITS = np.array([100, 0.01])


def ring(length, seed=0):
    random = np.random.default_rng(seed)
    angles, radii = random.uniform(0, 2 * np.pi, length), random.normal(1, 0.05, length)
    return radii[:, None] * np.c_[np.cos(angles), np.sin(angles)]


def judged(known, points, **keys):
    feed(model := OneClassSvmSettings(**keys).model(2), rows_of(known))
    return feed(model, rows_of(points, learn=False)).verdicts, model.state


@pytest.mark.parametrize("learn", [True, False])
def test_it_learns_a_ring(learn):
    points = np.r_[[[0, 0], [0.3, 0.1], [1.5, 0], [1.2, -1.2]], ring(500, seed=1)]
    verdicts, _ = judged(5 + UNITS * ring(2000), 5 + UNITS * points, learn=learn)
    assert (verdicts["score"][:4] > 1).all()
    assert (verdicts["score"][4:] <= 1).all()


def test_a_burst_in_the_hole_stays_anomalous():
    score = feed(OneClassSvmSettings().model(2), rows_of(np.r_[ring(800), np.zeros((500, 2))])).verdicts["score"]
    assert (score[800:] > 1).all()


@pytest.mark.parametrize("nu", [0.02, 0.1, 0.5])
def test_nu_is_the_share_outside_the_boundary(nu):
    verdicts = feed(OneClassSvmSettings(nu=nu, window=2000).model(2), rows_of(ring(10_000))).verdicts
    assert (verdicts["raw"][3000:] > 0).mean() == pytest.approx(nu, rel=0.2)


def test_raw_follows_from_the_rbf_kernel():
    points = np.random.default_rng(0).uniform(-2, 2, (50, 2))
    verdicts, state = judged(ring(1500), points, gamma=0.7)
    machine, scale = state["machines"][0], state["ranges"][0]["per_deviation"]
    supports = state["samples"][0][machine["supports"][: machine["count"]]]
    decision = rbf_kernel(points * scale, supports * scale, gamma=0.7).mean(axis=1)
    assert_allclose(verdicts["raw"], np.log1p(-np.log(decision)) - machine["boundary"], atol=1e-9)


def test_its_boundary_agrees_with_scikit_learn():
    known, points = ring(2000), np.random.default_rng(0).uniform(-1.6, 1.6, (2000, 2))
    verdicts, _ = judged(known, points, nu=0.1, gamma=2)
    theirs = OneClassSVM(nu=0.1, gamma=2).fit(known / known.std(axis=0)).predict(points / known.std(axis=0))
    assert ((verdicts["raw"] > 0) == (theirs < 0)).mean() > 0.9
