# The paper's encoder over all of its variants. Meant for GPUs.
budget: {trials: 48}
pruner: none
confirm: {seeds: 0}
space:
  model.encoder: google-bert/bert-base-cased
  model.ensemble: {choice: [none, late_fusion, multi_task]}
  train.epochs: 2
  train.batch_size: 4000 tokens
  train.learning_rate: {log_uniform: [5e-5, 1.5e-4]}
  train.min_steps: 150 # More epochs, for small data sets.
  train.reports_per_epoch: 2
  train.compile: true
  eda.operations: {subset: [sr, ri, rs, rd]}
  eda.alpha: {uniform: [0.05, 0.9]}
  hatexplain.filter: {choice: [none, all, toxic_only]}
  hatexplain.agreement: {choice: [intersection, majority]}
  hatexplain.unmark_stop_words: {choice: [true, false]}
  decoder.max_false_alarms: 0.05
start_with:
  - &paper
    model.ensemble: none
    train.learning_rate: 1e-4
    eda.operations: []
    hatexplain.filter: none
  - {<<: *paper, eda.operations: [sr], eda.alpha: 0.8}
  - {<<: *paper, hatexplain.filter: toxic_only, hatexplain.agreement: intersection, hatexplain.unmark_stop_words: true}
  - {<<: *paper, model.ensemble: multi_task}
  - {<<: *paper, model.ensemble: late_fusion}
conditions:
  - if: not english
    because: The training posts do not look English
    set:
      hatexplain.filter: none
  - if: not english
    because: WordNet's synonyms are English
    set: {eda.operations: {subset: [rs, rd]}}
  - if: [not english, not own_harmless]
    because: There are too few harmless posts in their language to fit a bound on
    set: {decoder.max_false_alarms: null}
