from .analysis.fit import fit_table as fit_table
from .checks import UsageError as UsageError
from .cli.app import main as main
from .envs.catalogue import construct as construct
from .envs.cmdp import CMDP as CMDP
from .envs.cmdps.arrays import ArrayCMDP as ArrayCMDP
from .envs.dynamics import Outcome as Outcome
from .envs.sampling.episodes import Batch as Batch
from .envs.single import Env as Env
from .envs.trial import Trial as Trial
from .envs.trials.enumerated import ArrayTrial as ArrayTrial
from .envs.vector import VectorEnv as VectorEnv
from .measuring.guard import LearnerError as LearnerError
from .measuring.result import Measurement as Measurement
from .registry import register as register
from .reporting.figures import plot as plot
from .reporting.report import report as report
from .theory.completeness import completeness_error as completeness_error
from .theory.population import Population as Population
from .workflows.check import check_learner as check_learner
from .workflows.guarantees import guarantees as guarantees
from .workflows.inventory import inventory as inventory
from .workflows.measure import measure as measure
from .workflows.run import run as run
from .workflows.sample import sample as sample
from .workflows.score import score as score

__version__: str
