# Five minutes on a laptop, across three families of models, with all four of the paper's axes.
budget: {trials: 500, time: 5m}
data: {folds: 2}
confirm: {finalists: 1, seeds: 1, margin: 0.001}
vote: 5
keep: 1
space:
  model.ensemble: {choice: [none, late_fusion, multi_task]}
  train.batch_size: 32
  train.min_steps: 400 # More epochs, for small data sets.
  train.patience: 0
  train.soft_targets: true
  train.damp_above: {choice: [4, 2]}
  train.harmless_sentences: 0 # Each sentence of a training post is read on its own already.
  # These are not drawn, as F1 does not reward them.
  train.harmless_comments: 1500
  train.group_swaps: 3000
  train.respellings: 1200
  eda.operations: {subset: [sr, ri, rs, rd]}
  eda.alpha: {choice: [0.1, 0.3, 0.7]}
  eda.max_posts: 200
  hatexplain.filter: {choice: [none, all, toxic_only]}
  hatexplain.max_posts: 1000
  decoder.max_false_alarms: 0.035 # With the allowance for the sample, it aims at 2.7%.
  decoder.max_sentence_alarms: 0.12
  decoder.max_mention_alarms: 0.05
# The first holds the baseline. Any other family is started only if its first trial fits the time that is left.
kinds:
  ngram:
    ngram.learning_rate: {log_uniform: [3e-3, 1.5e-2]}
    ngram.min_steps: {choice: [100, 200, 400]}
    train.epochs: {choice: [2, 3]}
    train.dropout: {uniform: [0.1, 0.5]}
    # More posts cost this family little, and gain it more than any setting does.
    train.rated_posts: 6000
    train.harmless_comments: 5000
  frozen:
    model.encoder: sentence-transformers/all-MiniLM-L6-v2
    head.layers: [1, 3]
    head.width: {choice: [32, 64]}
    head.learning_rate: {log_uniform: [2e-3, 1e-2]}
    train.epochs: 2
  transformer:
    model.encoder: sentence-transformers/all-MiniLM-L6-v2
    train.batch_size: 1500 tokens
    train.learning_rate: {log_uniform: [8e-5, 3e-4]}
    train.epochs: {choice: [2, 3]}
# With no start_with, the baseline is the first kind with each key's default, or else its first option.
conditions:
  - if: [given budget.trials, not given budget.time]
    because: A number of trials was given, and no time
    set: {budget.time: null, model.kind: {choice: [ngram, frozen]}}
  - if: [given model.encoder, not given budget.time]
    because: An encoder was given, and no time
    set: {budget.time: null, budget.trials: 30, model.kind: {choice: [ngram, frozen]}}
  - if: [given model.kind, not given budget.time]
    because: A kind of model was given, and no time
    set: &untimed {budget.time: null, budget.trials: 30}
  - {if: [uses data.base_model, not given budget.time], because: A base model may be a slow one, set: *untimed}
  - if: [semeval, not given data.train, not has semeval]
    because: Without the SemEval data (see `bertoxic data fetch`) there is only the bundled, model-labelled sample
    set:
      data.train: sample:train
      registry_name: bertoxic-sample
      budget.trials: 30
      hatexplain.filter: none
      train.harmless_comments: 0
      train.soft_targets: false
      train.rated_posts: 0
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
  - if: [own_harmless, not many_harmless, not given data.harmless]
    because: Without a bound, more harmless comments would only cost recall
    set: {train.harmless_comments: 1500}
  - if: [not given model.encoder, not given head.layers, under 4000 posts]
    because: So few posts leave time for one more layer of the encoder
    set: {kinds.frozen.head.layers: [2, 4]}
  - if: not english
    because: The training posts do not look English
    set:
      model.encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
      eda.operations: {subset: [rs, rd]}
      hatexplain.filter: none
      train.harmless_comments: 0
      train.group_swaps: 0
      decoder.max_mention_alarms: null
  - if: [not english, not own_harmless]
    because: There are too few harmless posts in their language to fit a bound on
    set: *unbounded
  - if: [not given data.folds, not uses data.teacher, not uses data.base_model, under 400 posts]
    because: A holdout of so few posts would say little
    set: {data.holdout: 0, data.folds: 5}
  - {if: uses data.teacher, because: A teacher may have learned the folds, set: {data.folds: 0}}
  - {if: uses data.base_model, because: A base model may have learned the folds, set: {data.folds: 0}}
  - if: given train.learning_rate
    because: A learning rate was given
    set: {head.learning_rate: null, ngram.learning_rate: null}
  - if: given model.encoder
    because: The layers are numbered for the space's own encoder
    set: {head.layers: [33%, 67%]}
  - if: [not given model.encoder, not has encoder]
    because: The encoder cannot be had from huggingface.co
    set: {model.kind: ngram}
  - if: not has raters
    because: The raters' votes cannot be had (see `bertoxic data fetch`)
    set: {train.soft_targets: false, train.rated_posts: 0}
  - if: not has hatexplain
    because: HateXplain cannot be had (see `bertoxic data fetch`)
    set: {hatexplain.filter: none}
  - if: not has wikipedia
    because: Wikipedia's comments cannot be had (see `bertoxic data fetch`)
    set: {train.harmless_comments: 0}
  - if: [english, not has wordnet]
    because: EDA's sr and ri need WordNet (`python -m nltk.downloader wordnet`)
    set: {eda.operations: {subset: [rs, rd]}}
