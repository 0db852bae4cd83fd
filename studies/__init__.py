"""One script for each study, in the order of the report."""

NAMES = (
    "impossibility",
    "permutation_bandit",
    "tree_depth",
    "model_class_size",
    "context_count",
    "concentratability",
    "pessimism",
    "online_regret",
    "fqi_completeness",
    "imitation_realizable",
    "imitation_agnostic",
    "compounding",
    "non_markov",
    "q_horizon",
    "q_accuracy",
    "q_dimension",
    "q_mismatch",
    "value_lemmas",
    "q_variants",
    "smart_sample_size",
)
