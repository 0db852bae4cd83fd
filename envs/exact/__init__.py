"""What follows exactly from a kernel: its table, PLAN, policies, and their regret."""

from hardcmdp.envs.exact.evaluation import evaluate, regrets, table_regrets
from hardcmdp.envs.exact.greedy import best, best_at_random, drawn_best, largest
from hardcmdp.envs.exact.kernel import checked_outcomes, kernel_of, reachable
from hardcmdp.envs.exact.models import ModelSums, by_model, consensus, signature
from hardcmdp.envs.exact.plan import least_gap, optimal_q, optimal_values, plan_each, planning_cost, plans, resolution
from hardcmdp.envs.exact.policies import (
    THOROUGH,
    Greedy,
    Member,
    Nodes,
    Planned,
    Policy,
    PolicyClass,
    Uniform,
    UserPolicy,
    settled,
)
