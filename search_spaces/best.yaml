# The highest span F1 at few false alarms: the families of `quick`, with more time and larger encoders.
budget: {trials: 200, time: 2h}
# So many trials would overfit dev's 690 posts.
data: {folds: 2}
# A vote needs good models of every encoder. A sampler that learns would settle on one.
sampler: random
pruner: percentile
confirm: {finalists: 1, seeds: 2, margin: 0}
vote: 8
space:
  train.batch_size: 32
  train.min_steps: 400 # More epochs, for small data sets.
  train.patience: 0
  train.soft_targets: true
  train.rated_posts: 6000
  train.damp_above: {choice: [4, 2]}
  train.harmless_sentences: 0 # Each sentence of a training post is read on its own already.
  # These are not drawn, as F1 does not reward them.
  train.harmless_comments: 1500
  train.group_swaps: 3000
  train.respellings: 1200
  decoder.max_false_alarms: 0.035
  decoder.max_sentence_alarms: 0.12
  decoder.max_mention_alarms: 0.05
kinds:
  ngram:
    ngram.learning_rate: {log_uniform: [3e-3, 1.5e-2]}
    train.epochs: {choice: [2, 3]}
    train.dropout: {uniform: [0.1, 0.5]}
    train.harmless_comments: 5000
  frozen:
    model.encoder:
      choice:
        - sentence-transformers/all-mpnet-base-v2
        - unitary/toxic-bert
        - FacebookAI/roberta-base
        - sentence-transformers/all-MiniLM-L6-v2
    # Higher layers add little. Each one that is read takes 2 GB of the cache for a base-size encoder.
    head.layers: [3, 6]
    head.width: {choice: [32, 64]}
    head.context: {choice: [5, 3]}
    head.learning_rate: {log_uniform: [2e-3, 8e-3]}
    train.epochs: 2
    train.weight_decay: {log_uniform: [0.01, 1]}
    train.dropout: {uniform: [0, 0.3]}
  transformer:
    model.encoder: sentence-transformers/all-MiniLM-L6-v2
    train.batch_size: 1500 tokens
    train.learning_rate: {log_uniform: [8e-5, 3e-4]}
    train.epochs: {choice: [1, 2]}
    train.rated_posts: 0 # They would add half to the time of the dearest trial.
# Each encoder gets a trial that is not pruned, as far as the time allows. The vote gains most from them.
start_with:
  - &head
    model.kind: frozen
    model.encoder: sentence-transformers/all-mpnet-base-v2
    head.width: 64
    head.context: 5
    head.learning_rate: 4e-3
    train.weight_decay: 0.1
    train.dropout: 0.1
    train.damp_above: 4
  - {<<: *head, model.encoder: unitary/toxic-bert}
  - {<<: *head, model.encoder: FacebookAI/roberta-base}
  - {model.kind: transformer, train.learning_rate: 2e-4, train.epochs: 1, train.damp_above: 4}
conditions:
  - if: [given budget.trials, not given budget.time]
    because: A number of trials was given, and no time
    set: {budget.time: null, model.kind: {choice: [ngram, frozen]}}
  - if: not semeval
    because: Only SemEval's posts have its raters' votes
    set: {train.soft_targets: false, train.rated_posts: 0}
  - if: [many_harmless, not given data.harmless]
    because: The training posts have many harmless ones of their own
    set:
      train.harmless_comments: 0
      train.group_swaps: 0
      <<: &unbounded
        {decoder.max_false_alarms: null, decoder.max_sentence_alarms: null, decoder.max_mention_alarms: null}
  - if: [own_harmless, not given data.harmless]
    because: Their harmless posts count in the F1 already, and are too few to fit a bound on
    set: *unbounded
  - if: not english
    because: The training posts do not look English
    set:
      model.encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
      train.harmless_comments: 0
      train.group_swaps: 0
      decoder.max_mention_alarms: null
  - if: [not english, not own_harmless]
    because: There are too few harmless posts in their language to fit a bound on
    set: *unbounded
  - if: given train.learning_rate
    because: A learning rate was given
    set: {head.learning_rate: null, ngram.learning_rate: null}
  - if: given model.encoder
    because: The layers are numbered for the space's own encoders
    set: {head.layers: [25%, 50%]}
  - {if: uses data.teacher, because: A teacher may have learned the folds, set: {data.folds: 0}}
  - {if: uses data.base_model, because: A base model may have learned the folds, set: {data.folds: 0}}
