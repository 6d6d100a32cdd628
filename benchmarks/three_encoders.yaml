# Whether heads on different encoders add up: `bertoxic search benchmarks/three_encoders.yaml`.
registry_name: three-encoders
budget: {trials: 15}
pruning: false
confirm: {finalists: 1, seeds: 2, margin: 0}
vote: 3
space:
  model.kind: frozen
  model.encoder:
    choice: [FacebookAI/roberta-base, google-bert/bert-base-uncased, sentence-transformers/all-MiniLM-L6-v2]
  head.layers: [33%, 50%]
  head.blocks: {choice: [1, 2]}
  head.learning_rate: {log_uniform: [1e-3, 5e-3]}
  train.epochs: 2
  train.batch_size: 32
  train.soft_targets: true
  train.harmless_sentences: 3000
  train.harmless_comments: 3000
  train.group_swaps: 1000
  train.patience: 0
  train.reports_per_epoch: 1
  decoder.max_false_alarms: 0.05
