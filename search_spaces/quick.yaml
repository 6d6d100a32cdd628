# A few minutes on a laptop: a tiny encoder, and all four of the paper's axes.
budget: {trials: 8}
confirm: {finalists: 2, seeds: 1}
space:
  model.encoder: google/bert_uncased_L-2_H-128_A-2
  model.ensemble: {choice: [none, late_fusion, multi_task]}
  train.learning_rate: 3e-4
  train.batch_size: 32
  train.harmless_sentences: 11000
  train.harmless_noise: 0.35
  train.dropout: 0
  # On the public data the cap ends a trial in its second epoch. The epochs are for small data sets.
  train.max_tokens: 700000
  train.epochs: 12
  train.patience: 0
  train.reports_per_epoch: 2
  eda.operations: {subset: [sr, ri, rs, rd]}
  eda.alpha: {uniform: [0.05, 0.9]}
  hatexplain.filter: {choice: [none, all, toxic_only]}
  # Fitted on 221 comments, so the rate on others can lie some points higher.
  decoder.max_false_alarms: 0.06
start_with:
  - {model.ensemble: none, eda.operations: [], hatexplain.filter: none}
  - {model.ensemble: multi_task, eda.operations: [], hatexplain.filter: none}
  - {model.ensemble: late_fusion, eda.operations: [], hatexplain.filter: none}
