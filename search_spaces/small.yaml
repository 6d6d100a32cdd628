# The fastest student of the champion of `bertoxic` that keeps its F1. Or set another data.teacher.
registry_name: bertoxic-small
budget: {trials: 24, time: 10m}
# Of the finalists within the margin, the cheapest wins. Each family has one.
confirm: {finalists: 2, seeds: 1, margin: 0.01}
data: {teacher: bertoxic}
space:
  train.teacher_weight: {uniform: [0.5, 1]}
  train.soft_targets: true
  train.damp_above: 4
  train.harmless_sentences: 0
  # The teacher labels all of these. A small model knows only the names and the spellings that it has seen.
  train.rated_posts: 6000
  train.harmless_comments: 15000
  train.group_swaps: 7000
  train.respellings: 7000
  decoder.max_false_alarms: 0.05
  decoder.max_mention_alarms: 0.05 # Nor may it mark clearly more of them than its teacher does.
kinds:
  ngram:
    ngram.rows: 262144
    ngram.width: {choice: [32, 48]}
    ngram.learning_rate: {log_uniform: [3e-3, 1e-2]}
    train.epochs: {choice: [3, 4]}
    train.dropout: {uniform: [0.05, 0.25]}
  transformer:
    model.encoder: sentence-transformers/all-MiniLM-L6-v2
    model.depth: {choice: [33%, 50%]}
    train.epochs: 1
    train.batch_size: 1500 tokens
    train.learning_rate: {log_uniform: [1.5e-4, 8e-4]}
    train.dropout: {choice: [0, 0.1]}
conditions:
  - {if: not english, because: The space's encoder is English, set: {model.kind: ngram}}
