# A small, fast student of the champion of `bertoxic`. Run `best` first, or set another data.teacher.
registry_name: bertoxic-small
budget: {trials: 12}
data: {teacher: bertoxic}
space:
  model.encoder: sentence-transformers/all-MiniLM-L6-v2
  train.teacher_weight: {uniform: [0.25, 1]}
  train.soft_targets: {choice: [true, false]}
  train.epochs: {choice: [1, 2, 3]}
  train.learning_rate: {log_uniform: [5e-5, 3e-4]}
  train.harmless_sentences: 5000
  train.harmless_lookalikes: 4
  decoder.max_false_alarms: 0.1
start_with:
  - {train.teacher_weight: 0.5, train.soft_targets: true, train.epochs: 2, train.learning_rate: 1e-4}
