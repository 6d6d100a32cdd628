# For posts that are not English: small heads on a frozen multilingual encoder. Set data.train.
registry_name: bertoxic-multilingual
# Few runs, as each stored one holds a copy of the encoder.
budget: {trials: 4}
pruner: none # These heads gain most at the end.
confirm: {seeds: 0, margin: 0}
keep: 1
vote: 3
space:
  model.kind: frozen
  model.encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  head.layers: [0, 33%, 67%]
  head.width: {choice: [192, 384]}
  head.blocks: {choice: [1, 2]}
  head.context: {choice: [3, 5]}
  head.learning_rate: {log_uniform: [2e-3, 6e-3]}
  train.epochs: 5
  train.min_steps: 300 # More epochs, for small data sets.
  train.batch_size: 32
  train.dropout: {choice: [0.3, 0.5]}
  train.patience: 0
  train.reports_per_epoch: 1
  # None are needed where many posts have no span. Other data sets may want some thousands.
  train.harmless_sentences: 0
start_with:
  - {head.width: 384, head.blocks: 1, head.context: 3, head.learning_rate: 4e-3, train.dropout: 0.5}
  - {head.width: 192, head.blocks: 2, head.context: 5, head.learning_rate: 4e-3, train.dropout: 0.3}
