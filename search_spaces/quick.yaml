# A few minutes on a laptop: small heads on a frozen encoder, with all four of the paper's axes.
budget: {trials: 30}
confirm: {finalists: 2, seeds: 3}
space:
  model.kind: frozen
  model.encoder: sentence-transformers/all-MiniLM-L6-v2
  model.ensemble: {choice: [none, late_fusion, multi_task]}
  # The top third of the encoder adds little here, so it is never run.
  head.layers: {choice: [[33%, 67%], [50%, 67%]]}
  head.learning_rate: {log_uniform: [1e-3, 1e-2]}
  train.epochs: 1
  train.min_steps: 400 # More epochs, for small data sets. Post labels need some hundreds of steps to pay.
  train.batch_size: 32
  train.soft_targets: true
  train.rated_posts: 4000
  train.damp_above: {choice: [null, 4]}
  train.harmless_sentences: {choice: [3000, 6000]}
  train.harmless_comments: 2500
  # These two are not drawn, as dev F1 does not reward them.
  train.group_swaps: 3000 # With the rated posts, fewer let it mark more mentions of groups.
  train.respellings: 1200
  train.patience: 0
  train.reports_per_epoch: 1
  # Every new text must be encoded, so the added posts are few, and alpha takes three values.
  eda.operations: {subset: [sr, ri, rs, rd]}
  eda.alpha: {choice: [0.1, 0.3, 0.7]}
  eda.max_posts: 200
  hatexplain.filter: {choice: [none, all, toxic_only]}
  hatexplain.max_posts: 1000
  decoder.max_false_alarms: 0.035 # With the allowance for the sample, it aims at 2.7%.
  decoder.max_sentence_alarms: 0.12
  decoder.max_mention_alarms: 0.05
# With no start_with, the baseline has each key's default, or else its first option.
