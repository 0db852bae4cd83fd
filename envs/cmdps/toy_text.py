"""A Gymnasium environment that lists its own kernel in a table `P`, as FrozenLake, Taxi and CliffWalking do."""

import copy
import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium import wrappers

from hardcmdp.common import checks
from hardcmdp.common.arrays import Bools, derived
from hardcmdp.common.plain import plain, summary
from hardcmdp.envs.defining.listed import MDPTables, OneMDP

HARMLESS = (
    *(wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, wrappers.RecordEpisodeStatistics),
    *(wrappers.HumanRendering, wrappers.RenderCollection),
)
"""The wrappers that are known to leave the law of an episode as it is."""
PROBES = 2000
"""How many steps of the environment are held against its table."""
COLUMNS = ("pair", "successor", "reward", "chance", "ends")


@dataclass(frozen=True, kw_only=True)
class GymnasiumMDP(OneMDP):
    """A copy of an environment's table. It no longer depends on the environment, or on Gymnasium's version."""

    title: str
    """The environment's id, or its class's name."""
    arguments: Mapping[str, Any]
    """The arguments that `gym.make` was given."""
    table: Mapping[str, Any]
    """An array [move] for each of the `COLUMNS`, and `initial` [state]."""
    horizon: int
    discount: float = 1.0

    @derived
    def given_tables(self) -> MDPTables:
        """A state is terminal if every move into it, of those that can be made, ends the episode."""
        pair, successor, reward, chance, ends = (np.asarray(self.table[column]) for column in COLUMNS)
        initial = checks.distribution("initial_state_distrib", self.table["initial"])
        available = np.ones((len(initial), (pair.max() + 1) // len(initial)), bool)
        state, going = pair // available.shape[1], initial > 0
        while not going[onward := successor[going[state] & ~ends]].all():
            going[onward] = True
        terminal: Bools = np.isin(np.arange(len(initial)), successor[ends]) & ~going
        return MDPTables(pair, successor, reward * 1.0, chance, ends & going[state], initial, terminal, available)

    @property
    def shown_name(self) -> str:
        return self.title

    def parameters(self) -> dict[str, Any]:
        return {**self.arguments, "horizon": self.horizon, "discount": self.discount}

    def replaced(self, parameters: Mapping[str, Any]) -> Self:
        if parameters.keys() <= {"horizon", "discount"}:
            return dataclasses.replace(self, **parameters)
        return from_gymnasium(self.title, **self.parameters() | dict(parameters))  # type: ignore[return-value]

    def identity(self) -> str:
        table = {name: summary(np.asarray(column)) for name, column in self.table.items()}
        return f"GymnasiumMDP{json.dumps([table, self.horizon, self.discount], sort_keys=True)}"


def from_gymnasium(
    source: str | gymnasium.Env[Any, Any], /, horizon: int | None = None, discount: float = 1.0, **arguments: Any
) -> GymnasiumMDP:
    """Read the table of an id or of an environment. The horizon is by default its time limit."""
    if isinstance(source, str):
        env, title = _made(source, arguments), source
        if repr(getattr(_made(source, arguments).unwrapped, "P", None)) != repr(getattr(env.unwrapped, "P", None)):
            raise checks.UsageError(f"{title} has another table each time that it is made. Give it a fixed map or seed")
    elif arguments:
        raise checks.UsageError(f"{min(arguments)} goes to gym.make, and this environment is already made")
    else:
        env, title = source, source.spec.id if source.spec else type(source.unwrapped).__name__
    table = _table(env, title)
    _refuse_untrue(env, title, table)
    if horizon is None and env.spec is not None:
        horizon = env.spec.max_episode_steps
    if horizon is None:
        raise checks.UsageError(f"{title} states no time limit, so give it a horizon, as in --set horizon=200")
    return GymnasiumMDP(title=title, arguments=plain(arguments), table=table, horizon=horizon, discount=discount)


def _made(env_id: str, arguments: Mapping[str, Any]) -> gymnasium.Env[Any, Any]:
    try:
        return gymnasium.make(env_id, **arguments)
    except (gymnasium.error.Error, TypeError, ValueError, KeyError, ImportError) as error:
        fault = f"{type(error).__name__}: {error}"
        raise checks.UsageError(f"Gymnasium {gymnasium.__version__} cannot make {env_id}: {fault}") from None


def _table(env: gymnasium.Env[Any, Any], title: str) -> dict[str, Any]:
    inner: Any = env.unwrapped
    if not (hasattr(inner, "P") and hasattr(inner, "initial_state_distrib")):
        raise checks.UsageError(
            f"{title} has no table P with an initial_state_distrib, so its exact values are not known. Give its arrays "
            "to hardcmdp.TabularMDP"
        )
    try:
        shape = len(inner.initial_state_distrib), int(inner.action_space.n)
        moves = [
            (pair, following, reward, chance, ended)
            for pair, (state, action) in enumerate(np.ndindex(shape))
            for chance, following, reward, ended in inner.P[state][action]
            if chance
        ]
        pair, successor, reward, chance, ends = checks.array("P", moves, (len(moves), 5)).T
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise checks.UsageError(
            f"{title}'s P[state][action] must list (probability, next state, reward, terminated) for every state and "
            f"action ({error!r})"
        ) from None
    pair, chance = pair.astype(int), checks.probabilities("the probabilities in P", chance)
    totals = np.bincount(pair, chance, shape[0] * shape[1])
    checks.refuse_entry("P", totals.reshape(shape), abs(totals.reshape(shape) - 1) > checks.TYPED, checks.NOT_ONE)
    successor = checks.indices("P, as a next state,", successor, successor.shape, shape[0])
    columns = pair, successor, reward, chance / totals[pair], ends != 0
    initial = checks.distribution("initial_state_distrib", inner.initial_state_distrib)
    return dict(zip(COLUMNS, (column[chance > 0] for column in columns), strict=True)) | {"initial": initial}


def _refuse_untrue(env: gymnasium.Env[Any, Any], title: str, table: Mapping[str, Any]) -> None:
    """Refuse what is known to depart from the table, and what is seen to in some steps of a copy."""
    untrue, remedy = f"{title}'s table P does not describe", "Give the true arrays to hardcmdp.TabularMDP"
    while isinstance(env, gymnasium.Wrapper):
        if type(env) not in HARMLESS:
            raise checks.UsageError(f"{untrue} what the wrapper {type(env).__name__} may change. {remedy}")
        env = env.env
    if getattr(env, "fickle_passenger", False):
        raise checks.UsageError(f"{untrue} a fickle passenger. Leave fickle_passenger out")
    listed = set(zip(*(table[name].tolist() for name in COLUMNS if name != "chance"), strict=True))
    n_actions = (table["pair"].max() + 1) // len(table["initial"])
    probe, rng = copy.copy(env), np.random.default_rng(0)
    probe.render_mode, ended = None, True
    for step, action in enumerate(rng.integers(n_actions, size=PROBES).tolist()):
        if ended or step % 200 == 0:
            state = probe.reset(seed=step)[0]
            if state not in np.flatnonzero(table["initial"]):
                raise checks.UsageError(f"{untrue} its first state, {state!r}. {remedy}")
        following, reward, terminated, truncated, _ = probe.step(action)
        if (state * n_actions + action, following, reward, terminated) not in listed:
            raise checks.UsageError(
                f"{untrue} its step: action {action} led from state {state} to {following}, paid {reward} and "
                f"{'ended' if terminated else 'did not end'} the episode. {remedy}"
            )
        state, ended = following, terminated or truncated
