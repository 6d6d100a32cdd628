# The seven rows of the BERToxic paper's table, with its settings. `bertoxic table NAME` then scores them.
registry_name: bertoxic-paper
data: {holdout: 0, drop_dev_from_train: false}
pruner: none
confirm: {seeds: 0}
keep: all
space:
  model.encoder: google-bert/bert-base-cased
  model.context: post
  train.epochs: 2
  train.batch_size: 16
  train.learning_rate: 5e-5
  train.weight_decay: 0.01
  train.warmup: 500
  train.harmless_sentences: 0
  decoder.kind: paper
recipes:
  - {name: Random, model.kind: random}
  # All 30 passes, as the organisers ran it.
  - {name: spaCy, model.kind: spacy, train.patience: 0}
  - {name: BERToxic}
  # The last weights, as in the authors' code. Dev F1 cannot tell its reports apart, and some mark far more.
  - {name: EDA, eda.operations: [sr], eda.alpha: 0.8, train.weights: last}
  - {name: HateXplain, hatexplain.filter: toxic_only}
  - {name: Multi-task, model.ensemble: multi_task, train.epochs: 3, train.batch_size: 8}
  # Last, so that BERToxic's tagger is more likely there to be taken over.
  - {name: Late fusion, model.ensemble: late_fusion}
