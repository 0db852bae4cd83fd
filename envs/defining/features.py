"""A problem's linear features, checked. One vector of weights serves all contexts."""

import numpy as np

from hardcmdp.common import checks
from hardcmdp.common.arrays import MAX_ENTRIES, Contexts, Floats, Ints, States, derived
from hardcmdp.envs.defining.construction import Construction

MAX_FEATURES = 2**11


def features_at(problem: Construction, context: Contexts, state: States, action: Ints) -> Floats:
    """[..., feature] at the pairs. The arguments have one shape, but for the entries of a context that is a vector."""
    checks.size("The table of features (pairs × features)", state.size * n_features(problem), MAX_ENTRIES)
    if (own := problem.pair_features(context, state, action)) is not None:
        return checks.array("pair_features(context, state, action)", own, (*state.shape, n_features(problem)))
    pair = (context * problem.n_states + state) * problem.n_actions + action
    return np.asarray(pair[..., None] == np.arange(n_features(problem)), float)


@derived
def feature_table(problem: Construction) -> Floats:
    """[context, state, action, feature], read-only."""
    problem.planner.need_table("features are no table without finitely many pairs", "Call its pair_features")
    shape = problem.n_contexts, problem.n_states, problem.n_actions
    checks.size("The table of features (pairs × features)", int(np.prod(shape)) * n_features(problem), MAX_ENTRIES)
    table = features_at(problem, *np.indices(shape))
    table.flags.writeable = False
    return table


@derived
def design_matrix(problem: Construction) -> Floats:
    """[row, feature] what least squares on the whole table needs, in which a row is a context, a state and an action.

    If each action has its own weights on the same features of the state, the fit splits into a far smaller one for each
    action. They all have one matrix, which is returned, and in which a row is a context and a state.
    """
    table, n_actions = feature_table(problem), problem.n_actions
    width, rest = divmod(n_features(problem), n_actions)
    if not rest:
        own = np.einsum("raaf->raf", table.reshape(-1, n_actions, n_actions, width))
        if np.count_nonzero(own) == np.count_nonzero(table) and (own == own[:, :1]).all():
            return np.ascontiguousarray(own[:, 0])
    return table.reshape(-1, n_features(problem))


@derived
def own_features(problem: Construction) -> int | None:
    """How many features the author defines, or None if they are one-hot."""
    if problem.start_laws()[1].ndim > 1:  # a trial whose states are vectors
        return None
    zero = np.zeros(3, int)
    own = problem.pair_features(problem.law_of_contexts.draw(3, np.random.default_rng(0)), zero, zero)
    if own is None:
        return None
    if (shape := checks.array("pair_features(context, state, action)", own).shape)[:-1] != (3,) or not shape[-1]:
        raise checks.UsageError(
            f"pair_features must map pairs [n] to [n, feature], but for 3 it returned shape {shape}"
        )
    return int(shape[-1])


@derived
def n_features(problem: Construction) -> int:
    if (count := own_features(problem)) is None:
        problem.planner.need_table(
            "linear functions need finitely many pairs, or a CMDP with pair_features(context, state, action)"
        )
    count = count or problem.n_contexts * problem.n_states * problem.n_actions
    checks.size(
        "The number of features", count, MAX_FEATURES, "Define fewer in pair_features, or use functions=tabular"
    )
    return count
