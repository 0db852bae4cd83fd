"""`active` data: the learner sees each context, and then picks its L pairs."""

import numpy as np

from hardcmdp.arrays import Hashes, Ints, derived, digest
from hardcmdp.checks import UsageError
from hardcmdp.envs.exact import ModelSums, consensus, kernel_of
from hardcmdp.envs.sampling.pooling import CountSampler


class Simulator:
    """Answers a learner's queries, for several runs at once. Contexts that look alike to it are one type."""

    def __init__(self, sampler: CountSampler, truth: Ints, m: int, rng: np.random.Generator) -> None:
        self.cells = sampler.cells
        self.shape = truth.shape
        """(runs, factors)"""
        self._sampler, self._truth, self._left, self._rng = sampler, truth, m, rng
        self._allowed: Ints = np.zeros(1, int)

    def contexts(self, count: int) -> Ints:
        """Draw `count` more of the m contexts. Returns [run, factor, type] how many pairs may now be asked for."""
        if count > self._left:
            raise UsageError(f"it asked for {count} contexts, with {self._left} left")
        self._left -= count
        self._allowed = self._sampler.begin(count, self.shape[0], self._rng) * self._sampler.repeats
        return self._allowed.copy()

    def type_contexts(self) -> Ints:
        """[type] the context that stands for each."""
        (layer,) = self._sampler.layers
        return self.cells.context[np.unique(layer.kept // layer.probability.shape[-1], return_index=True)[1]]

    def differ(self, among: Ints) -> Ints:
        """[run, factor, type, pair] whether the models marked in [run, factor, model] differ at the pair."""
        first, second = _law_sums(self._sampler)
        among = among.astype(np.uint64)
        # n·Σx² − (Σx)² is the sum of the squared differences between the hashes of their laws.
        unequal = among.sum(-1, keepdims=True) * second(among) != first(among) ** 2
        return np.asarray(unequal).reshape(*self.shape, self._allowed.shape[-1], -1)

    def ask(self, pulls: Ints) -> Ints:
        """Sample each pair `pulls` [run, factor, type, pair] times. Returns counts [run, factor, cell]."""
        if (pulls.sum(-1) > self._allowed).any():
            raise UsageError("it asked for more than L pairs in a context: see what contexts() returns")
        self._allowed = self._allowed - pulls.sum(-1)
        (layer,) = self._sampler.layers
        laws = layer.probability[..., :-1].reshape(len(layer.probability), *pulls.shape[2:], -1)
        asked = np.nonzero(pulls)
        counts = np.zeros((*pulls.shape, laws.shape[-1]), int)
        counts[asked] = self._rng.multinomial(pulls[asked], laws[self._truth[asked[:2]], *asked[2:]])
        node = layer.kept // layer.probability.shape[-1]  # kept counts one more column for each node than we have
        return np.asarray(counts.reshape(*self.shape, -1).take(layer.kept - node, axis=-1))


@derived
def _law_sums(sampler: CountSampler) -> tuple[ModelSums, ModelSums]:
    probability = sampler.layers[0].probability[..., :-1]
    slots = probability.reshape(len(probability), -1, kernel_of(sampler.construction).reward.shape[-1])
    laws: Hashes = digest(*np.moveaxis(slots, -1, 0))
    departures = (laws - consensus(laws)).T
    return ModelSums(departures), ModelSums(departures**2)
