"""Each detector as a river anomaly detector. Its parameters are its keys in a config."""

from streamod.api.river_base import Multivariate, Univariate


class Auto(Univariate):
    """Learns each feature's noise, range and daily and weekly seasonality, for which it needs the time `t`.

    >>> model = Auto()
    >>> for minute in range(300):
    ...     model.learn_one({"cpu": 20 + minute % 3}, t=60 * minute)
    >>> model.score_one({"cpu": 21}, t=18000) > 1, model.score_one({"cpu": 90}, t=18000) > 1
    (False, True)
    """

    kind = "auto"


class ZScore(Univariate):
    """Each feature's distance from its running mean, in units of `k` standard deviations.

    >>> model = ZScore(k=2, half_life="never", warm_up=4)
    >>> for value in (9, 11, 9, 11):
    ...     model.learn_one({"cpu": value})
    >>> round(model.score_one({"cpu": 15}), 6)
    2.5
    """

    kind = "zscore"


class Gaussian(Multivariate):
    """The density of a drifting Gaussian. With `covariance="full"` it sees how the features move together.

    >>> model = Gaussian(covariance="full")
    >>> for i in range(200):
    ...     model.learn_one({"cpu": i % 50, "traffic": 10 * (i % 50) + i % 3})
    >>> model.score_one({"cpu": 40, "traffic": 401}) > 1, model.score_one({"cpu": 40, "traffic": 100}) > 1
    (False, True)
    """

    kind = "gaussian"


class Joint(Multivariate):
    """The default for several metrics: their errors against a forecast, alone and in relation to each other.

    >>> import random
    >>> model, dice = Joint(), random.Random(0)
    >>> for _ in range(1000):
    ...     load = dice.uniform(10, 90)
    ...     model.learn_one({"cpu": load, "traffic": 10 * load + dice.gauss(0, 5)})
    >>> model.score_one({"cpu": 70, "traffic": 700}) > 1, model.score_one({"cpu": 70, "traffic": 300}) > 1
    (False, True)
    """

    kind = "joint"


class HalfSpaceTrees(Multivariate):
    """Halves the space at random, and finds rows in parts with little mass. It needs no scaler before it.

    >>> import random
    >>> from river import anomaly
    >>> model, dice = anomaly.ThresholdFilter(HalfSpaceTrees(), threshold=1), random.Random(0)
    >>> for _ in range(1000):
    ...     model.learn_one({"cpu": dice.gauss(20, 2), "memory": dice.gauss(4e9, 1e8)})
    >>> [model.classify(model.score_one({"cpu": cpu, "memory": 4e9})) for cpu in (21, 95)]
    [False, True]
    """

    kind = "half_space_trees"


class IsolationForest(Multivariate):
    """Finds rows that few random cuts set apart from the rest. The forest is regrown as the stream moves.

    >>> import random
    >>> from river import compose
    >>> model, dice = compose.Discard("host") | IsolationForest(), random.Random(0)
    >>> for _ in range(1000):
    ...     model.learn_one({"host": "web-1", "cpu": dice.gauss(20, 2), "load": dice.gauss(1, 0.1)})
    >>> [model.score_one({"host": "web-1", "cpu": cpu, "load": 1}) > 1 for cpu in (21, 95)]
    [False, True]
    """

    kind = "isolation_forest"


class OneClassSVM(Multivariate):
    """Draws a boundary of any shape around the normal rows, with an RBF kernel.

    >>> from math import cos, sin
    >>> model = OneClassSVM()
    >>> for angle in range(3000):
    ...     model.learn_one({"x": cos(angle), "y": sin(angle)})
    >>> model.score_one({"x": 0, "y": 0}) > model.score_one({"x": 0, "y": 1})
    True
    """

    kind = "one_class_svm"
