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
conditions:
  - if: [semeval, not given data.train, not has semeval]
    because: Without the SemEval data (see `bertoxic data fetch`) there is only the bundled, model-labelled sample
    set:
      data.train: sample:train
      registry_name: bertoxic-sample
      hatexplain.filter: none
      train.harmless_comments: 0
      train.soft_targets: false
      train.rated_posts: 0
  - if: not semeval
    because: Only SemEval's posts have its raters' votes
    set: {train.soft_targets: false, train.rated_posts: 0}
  - if: not english
    because: The training posts do not look English
    set:
      hatexplain.filter: none
      train.harmless_comments: 0
      train.group_swaps: 0
      decoder.max_mention_alarms: null
  - if: not english
    because: WordNet's synonyms are English
    set: {eda.operations: {subset: [rs, rd]}}
  - if: [not english, not own_harmless]
    because: There are too few harmless posts in their language to fit a bound on
    set: {decoder.max_false_alarms: null}
  - if: given train.learning_rate
    because: A learning rate was given
    set: {head.learning_rate: null}
  - if: not has raters
    because: The raters' votes cannot be had (see `bertoxic data fetch`)
    set: {train.soft_targets: false, train.rated_posts: 0}
  - if: not uses train.soft_targets
    because: The rated posts have no labels but the raters' votes
    set: {train.rated_posts: 0}
  - if: not has semeval_test
    because: Without SemEval's test file, its posts cannot be kept out of the rated ones
    set: {train.rated_posts: 0}
  - if: not has hatexplain
    because: HateXplain cannot be had (see `bertoxic data fetch`)
    set: {hatexplain.filter: none}
  - if: not has wikipedia
    because: Wikipedia's comments cannot be had (see `bertoxic data fetch`)
    set: {train.harmless_comments: 0}
  - if: [english, not has wordnet]
    because: EDA's sr and ri need WordNet (`python -m nltk.downloader wordnet`)
    set: {eda.operations: {subset: [rs, rd]}}
