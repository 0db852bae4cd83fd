"""From a name, "module:Class", a class or an object, and its options, to a learner."""

import inspect
from collections.abc import Mapping
from typing import Any

from hardcmdp import checks, loading
from hardcmdp.algorithms.adapters import estimators, scikit
from hardcmdp.algorithms.adapters.stable_baselines import StableBaselines
from hardcmdp.algorithms.adapters.users import UserLearner
from hardcmdp.algorithms.cmdp.dpl import DirectPolicyLearning
from hardcmdp.algorithms.cmdp.fqi import FittedQIteration
from hardcmdp.algorithms.cmdp.halving import Halving
from hardcmdp.algorithms.cmdp.likelihood import ModelBased, Posterior
from hardcmdp.algorithms.protocols import Learner
from hardcmdp.algorithms.trial.policy_search import PolicySearch
from hardcmdp.algorithms.trial.q_learning import BatchQ, IncrementalQ
from hardcmdp.algorithms.trial.srm import StructuralRiskQ
from hardcmdp.envs.construction import Construction
from hardcmdp.envs.sampling import KINDS, Source, source_of
from hardcmdp.envs.trial import Trial

_CLASSES: tuple[type[Learner], ...] = (
    *(DirectPolicyLearning, ModelBased, Posterior, FittedQIteration, Halving),
    *(BatchQ, IncrementalQ, StructuralRiskQ, PolicySearch),
)
LEARNERS = {learner.name: learner for learner in _CLASSES}


def build(learner: Any, options: Mapping[str, Any], construction: Construction) -> Learner:
    """The learner. A scikit-learn regressor becomes FQI or batch Q-learning, as the construction is."""
    if isinstance(learner, str) and ":" not in learner:
        if "." in learner:
            raise checks.UsageError(f"name the learner as module:Class or file.py:Class, with a colon, not {learner!r}")
        learner = LEARNERS[checks.choice("learner", learner, LEARNERS)]
    if isinstance(learner, str) and learner.startswith("stable_baselines3"):
        checks.extra("stable_baselines3", "sb3")
    found: Any = loading.load(learner) if isinstance(learner, str) else learner
    kind = found if isinstance(found, type) else type(found)
    libraries = {base.__module__.partition(".")[0] for base in kind.__mro__}

    if "stable_baselines3" in libraries:
        if found is not kind:
            raise checks.UsageError(f"give the class {kind.__name__} and its options: every run needs a new agent")
        known = set(inspect.signature(kind).parameters) - {"env", "seed"}
        options = {checks.choice(f"option of {kind.__name__}", key, known): value for key, value in options.items()}
        return StableBaselines(learner=kind, options=options)
    if "sklearn" in libraries and not _takes_batches(kind):
        return _estimator(found, dict(options), construction)
    if isinstance(found, type):
        found = loading.call(found, options, f"option of {kind.name if kind in _CLASSES else kind.__name__}")
    elif options:
        raise checks.UsageError(f"options go to a learner's class, and this {kind.__name__} is already made")
    if kind in _CLASSES:
        return found  # type: ignore[no-any-return]
    methods = {"fit": ("batch", "rng"), "learn": ("env", "m", "rng")}
    if not any(hasattr(found, method) for method in methods):
        raise checks.UsageError(f"{kind.__name__} is no learner: it needs fit(batch, rng) or learn(env, m, rng)")
    for method, arguments in methods.items():
        try:
            if hasattr(found, method):
                inspect.signature(getattr(found, method)).bind(*arguments)
        except TypeError:
            raise checks.UsageError(f"{kind.__name__}.{method} must take ({', '.join(arguments)})") from None
    return UserLearner(learner=found)


def _takes_batches(kind: type) -> bool:
    """Whether a class that inherits from scikit-learn, for its `get_params`, is a learner in our sense."""
    names = list(inspect.signature(kind.fit).parameters)[1:] if hasattr(kind, "fit") else []
    return hasattr(kind, "learn") or names[:1] == ["batch"] or names[1:2] == ["rng"]


def _estimator(found: Any, options: dict[str, Any], construction: Construction) -> Learner:
    from sklearn.base import is_classifier, is_regressor

    features = options.pop("features", None) if isinstance(construction, Trial) else None
    estimator = estimators.build(found, options)
    if is_classifier(estimator):
        return scikit.Classifier(learner=estimator)
    if not is_regressor(estimator):
        raise checks.UsageError(f"{type(estimator).__name__} is neither a classifier nor a regressor")
    if isinstance(construction, Trial):
        return BatchQ(regressor=estimator, features=features)
    return scikit.Regressor(learner=estimator)


class Misfit(checks.UsageError):
    """A learner that is not made for a problem, or for a kind of data."""


def fitting_source(learner: Learner, construction: Construction, kind: str, concentratability: float | None) -> Source:
    """The source of data. A learner that is not made for it or for the problem is refused, with what would work."""
    if concentratability is not None and checks.choice("kind of data", kind, KINDS) != "iid":
        raise checks.UsageError(f"concentratability shapes μ, so it needs iid data, not {kind}")
    fitting = [name for name, other in LEARNERS.items() if isinstance(construction, other.problems)]
    if not isinstance(construction, learner.problems):
        family = "trials" if learner.problems is Trial else "contextual MDPs"
        raise Misfit(
            f"{learner.label} is for {family}, and {type(construction).__name__} is not one. Use {', '.join(fitting)}"
        )
    if checks.choice("kind of data", kind, KINDS) not in learner.kinds:
        others = ", ".join(name for name in fitting if kind in LEARNERS[name].kinds)
        others = others or ("a learner of your own with learn(env, m, rng)" if kind == "online" else "")
        hint = f"; for {kind} data use {others}" if others else ""
        raise Misfit(f"{learner.label} cannot use {kind} data. It takes {', '.join(learner.kinds)}{hint}")
    try:
        source = source_of(construction, kind, concentratability)
        learner.check(construction)
    except checks.UsageError as error:
        raise Misfit(str(error)) from None
    return source
