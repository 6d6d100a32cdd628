# The highest span F1 at few false alarms: heads on four frozen encoders, and a vote of the best of them.
budget: {trials: 200}
# So many trials would overfit dev's 690 posts.
data: {folds: 2}
pruner: percentile
confirm: {finalists: 2, seeds: 2, margin: 0}
vote: 8
space:
  model.kind: frozen
  model.encoder:
    choice:
      - FacebookAI/roberta-base
      - sentence-transformers/all-mpnet-base-v2
      - unitary/toxic-bert
      - sentence-transformers/all-MiniLM-L6-v2
  # Higher layers add little. Each one that is read takes 2 GB of the cache for a base-size encoder.
  head.layers: {choice: [[3, 6], [3], [6]]}
  head.width: {choice: [32, 64, 128]}
  head.blocks: {choice: [0, 1, 2]}
  head.context: {choice: [3, 5, 7]}
  head.learning_rate: {log_uniform: [1e-3, 1.5e-2]}
  train.epochs: {choice: [1, 2]}
  train.batch_size: 32
  train.weight_decay: {log_uniform: [0.01, 1]}
  train.dropout: {uniform: [0, 0.3]}
  train.soft_targets: true
  train.rated_posts: {choice: [0, 6000]}
  train.damp_above: {choice: [null, 1.5, 2, 4]}
  train.harmless_sentences: {choice: [0, 3000]}
  train.harmless_comments: {choice: [2000, 4000]}
  train.group_swaps: {choice: [1500, 4000]}
  train.respellings: 600 # Not drawn, as F1 does not reward them.
  # Nearly 2% of Wikipedia's harmless comments hold a rude word, so a tighter bound costs much F1.
  decoder.max_false_alarms: 0.05
  decoder.max_mention_alarms: 0.05
# The baseline is a plain head. Then each encoder gets one with all the added posts.
start_with:
  - &plain
    model.encoder: FacebookAI/roberta-base
    head.layers: [3, 6]
    head.width: 64
    head.blocks: 1
    head.context: 5
    head.learning_rate: 3e-3
    train.epochs: 2
    train.weight_decay: 0.01
    train.dropout: 0.1
    train.rated_posts: 0
    train.damp_above: null
    train.harmless_sentences: 3000
    train.harmless_comments: 2000
    train.group_swaps: 1500
  - &rich
    <<: *plain
    train.rated_posts: 6000
    train.damp_above: 2
    train.harmless_comments: 4000
    train.group_swaps: 4000
  - {<<: *rich, model.encoder: sentence-transformers/all-mpnet-base-v2}
  - {<<: *rich, model.encoder: unitary/toxic-bert}
  - {<<: *rich, model.encoder: sentence-transformers/all-MiniLM-L6-v2}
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
    set: {train.soft_targets: false, train.rated_posts: 0}
  - if: given train.learning_rate
    because: A learning rate was given
    set: {head.learning_rate: null}
  - if: given model.encoder
    because: The layers are numbered for the space's own encoders
    set: {head.layers: {choice: [[25%, 50%], [25%], [50%]]}}
  - {if: uses data.teacher, because: A teacher may have learned the folds, set: {data.folds: 0}}
  - {if: uses data.base_model, because: A base model may have learned the folds, set: {data.folds: 0}}
