# The highest span F1 at few false alarms. It starts from the recipes of docs/results.md. Meant for GPUs.
budget: {trials: 24}
confirm: {margin: 0}
vote: 3
space:
  model.encoder:
    choice:
      - FacebookAI/roberta-base
      - answerdotai/ModernBERT-base
      - google-bert/bert-base-cased
      - distilbert/distilbert-base-uncased
      - sentence-transformers/all-MiniLM-L6-v2
  train.soft_targets: {choice: [true, false]}
  train.epochs: {choice: [1, 2, 3]}
  train.learning_rate: {log_uniform: [1e-5, 1e-4]}
  train.harmless_sentences: {choice: [5000, 11000]}
  train.harmless_lookalikes: 4
  train.group_swaps: 1500
  # Nearly 2% of Wikipedia's harmless comments hold a rude word, so a tighter bound costs much F1.
  decoder.max_false_alarms: 0.05
  decoder.max_mention_alarms: 0.05
start_with:
  - &roberta
    model.encoder: FacebookAI/roberta-base
    train.soft_targets: true
    train.epochs: 1
    train.learning_rate: 3e-5
    train.harmless_sentences: 5000
  - {<<: *roberta, train.soft_targets: false}
