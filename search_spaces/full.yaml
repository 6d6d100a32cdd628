# The paper's question as a designed experiment: which ensemble, EDA operations, alpha and filter help?
# It is meant for a GPU. On a laptop, add `--set model.kind=ngram`.
budget: {trials: 48}
sampler: balanced
pruner: none
confirm: {seeds: 0} # Every run has a seed of its own already.
data: {dev_share: 0.3} # An ensemble changes so many posts that dev's 690 could not show its effect.
space:
  model.ensemble: {choice: [none, late_fusion, multi_task]}
  eda.operations: {subset: [sr, ri, rs, rd]}
  eda.alpha: {choice: [0.1, 0.4, 0.8]}
  hatexplain.filter: {choice: [none, all, toxic_only]}
  train.seed: {int_uniform: [0, 999999]}
  model.encoder: google-bert/bert-base-cased
  train.epochs: 2
  train.batch_size: 4000 tokens
  train.learning_rate: 1e-4
  train.min_steps: 150 # More epochs, for small data sets.
  train.reports_per_epoch: 0
  decoder.max_false_alarms: 0.05
