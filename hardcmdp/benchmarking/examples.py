"""Three learners from the literature, written as a user would write their own."""

from typing import Any, NamedTuple

import numpy as np

from hardcmdp.common import checks
from hardcmdp.common.arrays import Floats, Ints
from hardcmdp.envs.sampling import Batch, Counts


class BatchConstrained:
    """Discrete BCQ (Fujimoto, Conti, Ghavamzadeh & Pineau, 2019) on a table, with their threshold.

    It is value iteration among the actions that were seen at least `threshold` times as often as the state's commonest.
    It looks up to 100 steps ahead, and gives one stationary policy.
    """

    def __init__(self, threshold: float = 0.3) -> None:
        self.threshold = threshold

    def fit_counts(self, counts: Counts[Any], rng: np.random.Generator) -> Floats:
        visits = counts.visits
        barred = np.where(visits >= self.threshold * visits.max(-1, keepdims=True), 0, -1e6)
        value = np.zeros(visits.shape[:-1])
        for _ in range(min(counts.construction.horizon, 100)):
            q = counts.mean_reward + counts.next_mean(value) + barred
            value = q.max(-1)
        return np.asarray(q)


class Transitions(NamedTuple):
    """A batch's steps. A place is context·S + state."""

    features: Floats
    """[place, feature] those of the state, and then the context, one-hot."""
    place: Ints
    action: Ints
    reward: Floats
    """In units of the largest reward that a step can pay or cost."""
    next_place: Ints
    goes_on: Floats

    @classmethod
    def of(cls, batch: Batch) -> "Transitions":
        problem: Any = batch.construction
        steps, (context, state) = batch.steps, np.indices((problem.n_contexts, problem.n_states)).reshape(2, -1)
        features = np.hstack([problem.state_features(state), np.eye(problem.n_contexts)[context]])
        before, after = (seen[:, :2] @ [problem.n_states, 1] for seen in (steps.observations, steps.next_observations))
        ends = steps.terminals & (steps.next_observations[:, 2] < problem.horizon)  # and not by running out of steps
        reward = steps.rewards / max(map(abs, problem.reward_range))
        return cls(features, before, steps.actions, reward, after, 1.0 - ends)


def greedy(q: Floats, problem: Any) -> Floats:
    """[context, 1, state, action] the policy that is greedy in q [place, action]."""
    return np.asarray(np.eye(problem.n_actions)[q.argmax(1)]).reshape(problem.n_contexts, 1, problem.n_states, -1)


class ForestQ:
    """Fitted Q-iteration with extremely randomised trees (Ernst, Geurts & Wehenkel, 2005), for one stationary policy.

    The samples of a pair are one row, with their mean target and their number as its weight. A leaf has at least
    `leaf` samples.
    """

    def __init__(self, trees: int = 10, iterations: int = 20, leaf: int = 5) -> None:
        self.trees, self.iterations, self.leaf = trees, iterations, leaf

    def fit(self, batch: Batch, rng: np.random.Generator) -> Floats:
        from sklearn.ensemble import ExtraTreesRegressor

        data, n_actions = Transitions.of(batch), batch.construction.n_actions
        q = np.zeros((len(data.features), n_actions))
        place, action = np.indices(q.shape).reshape(2, -1)
        every = np.hstack([data.features[place], np.eye(n_actions)[action]]).astype(np.float32)
        seen, row, n = np.unique(data.place * n_actions + data.action, return_inverse=True, return_counts=True)
        for _ in range(self.iterations if len(seen) else 0):
            target = np.bincount(row, data.reward + data.goes_on * q.max(1)[data.next_place]) / n
            least, seed = min(self.leaf / n.sum(), 0.5), rng.integers(2**31)
            forest = ExtraTreesRegressor(
                self.trees, max_features="sqrt", min_weight_fraction_leaf=least, random_state=seed
            )
            q = forest.fit(every[seen], target, sample_weight=n).predict(every).reshape(q.shape)
        return greedy(q, batch.construction)


class ConservativeQ:
    """Discrete conservative Q-learning (Kumar, Zhou, Tucker & Levine, 2020): DQN's loss, and `alpha` times a penalty.

    The penalty is log Σ_a exp Q(s, a), less the Q of the logged action. It makes one update for each 4 steps of data,
    up to `updates`.
    """

    def __init__(self, alpha: float = 1.0, updates: int = 5000, width: int = 64, discount: float = 0.99) -> None:
        self.alpha, self.updates, self.width, self.discount = alpha, updates, width, discount

    def fit(self, batch: Batch, rng: np.random.Generator) -> Floats:
        checks.extra("torch", "sb3")
        import torch
        from torch import nn

        data, width = Transitions.of(batch), self.width
        features, reward, goes_on = (torch.tensor(x).float() for x in (data.features, data.reward, data.goes_on))
        place, action, next_place = map(torch.tensor, (data.place, data.action, data.next_place))
        hidden = nn.Linear(features.shape[1], width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        network = nn.Sequential(*hidden, nn.Linear(width, batch.construction.n_actions))
        optimiser = torch.optim.Adam(network.parameters(), lr=3e-3)
        for update in range(min(self.updates, len(place) // 4)):
            if update % 25 == 0:  # the target network
                value = network(features).detach().amax(1)
            rows = torch.tensor(rng.integers(len(place), size=256))
            q = network(features[place[rows]])
            logged = q.gather(1, action[rows, None])[:, 0]
            target = reward[rows] + self.discount * goes_on[rows] * value[next_place[rows]]
            loss = nn.functional.huber_loss(logged, target) + self.alpha * (q.logsumexp(1) - logged).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        return greedy(network(features).detach().numpy(), batch.construction)
