# A small, fast student of the champion of `bertoxic`. Run `best` first, or set another data.teacher.
registry_name: bertoxic-small
budget: {trials: 8}
confirm: {finalists: 1, seeds: 1}
data: {teacher: bertoxic, unlabelled: semeval:unlabelled}
space:
  model.encoder: sentence-transformers/all-MiniLM-L6-v2
  model.depth: {choice: [2, 3]}
  train.teacher_weight: {uniform: [0.5, 1]}
  train.soft_targets: true
  train.epochs: 1
  train.batch_size: 32
  train.learning_rate: {log_uniform: [1.5e-4, 8e-4]}
  train.dropout: {choice: [0, 0.1]}
  train.harmless_sentences: 1500
  train.harmless_comments: 3000
  train.group_swaps: 3000
  train.respellings: 600
  decoder.max_false_alarms: 0.05
  decoder.max_mention_alarms: 0.05
start_with:
  - {model.depth: 2, train.teacher_weight: 0.5, train.learning_rate: 3e-4, train.dropout: 0.1}
conditions:
  - if: not english
    because: The training posts do not look English
    set:
      train.harmless_comments: 0
      train.group_swaps: 0
      decoder.max_mention_alarms: null
  - if: [not english, not own_harmless]
    because: There are too few harmless posts in their language to fit a bound on
    set: {decoder.max_false_alarms: null}
  - if: not semeval
    because: Only SemEval's posts have its raters' votes
    set: {train.soft_targets: false, data.unlabelled: null}
  - if: given model.encoder
    because: The depths are those of the space's own encoder
    set: {model.depth: null}
