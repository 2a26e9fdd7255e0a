"""Softmax regression that starts from given weights and is held near them."""

import numpy as np
from scipy.optimize import minimize

from libdescriptor.stored import Floats
from whichroad.stages.classifier.linear import Linear
from whichroad.stages.classifier.model import log_softmax
from whichroad.stages.classifier.svm import Scores

_EMBEDDING_REACH = 5.0  # for unit embeddings, whose classes' weights have a length of about 100
_AMPLE_EXAMPLES = 100


def refine(start: Linear, embeddings: Floats, shares: Scores) -> Linear:
    """Move a scorer of SigLIP embeddings towards rows that belong to each class by these shares.

    Large classes are weighted down to one size, so that the result has little of the training prior.
    """
    sizes = shares.sum(axis=0)
    ample = max(_AMPLE_EXAMPLES, sizes.max() / 3)
    return fit_softmax(start, embeddings, shares * ample / np.maximum(sizes, ample), _EMBEDDING_REACH)


def fit_softmax(start: Linear, vectors: Floats, evidence: Scores, reach: float) -> Linear:
    """The likeliest scorer, if each weight is a priori within about `reach` of its start.

    `evidence` is (rows, classes): how much each row counts as an example of each class.
    """
    centre = vectors.mean(axis=0, dtype=np.float64)
    # The last column carries the intercepts, which may move a logit by about one.
    inputs = np.column_stack([reach * (vectors - centre), np.ones(len(vectors))])
    first, weights = start(vectors), evidence.sum(axis=1, keepdims=True)

    def loss(flat: Scores) -> tuple[float, Scores]:
        logs = log_softmax(first + inputs @ flat.reshape(inputs.shape[1], -1))
        gradient = inputs.T @ (weights * np.exp(logs) - evidence)
        return float(flat @ flat / 2 - (evidence * logs).sum()), flat + gradient.ravel()

    best = minimize(loss, np.zeros(inputs.shape[1] * start.shape[1]), jac=True, method="L-BFGS-B").x
    moves = best.reshape(inputs.shape[1], -1)
    shift = reach * moves[:-1]
    return Linear(start.weights + shift, start.intercepts + moves[-1] - centre @ shift)
