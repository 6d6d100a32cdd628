# Climbs from n-grams to base-size encoders, as far as the time and the machine allow.
budget: {trials: 500, time: 5m}
data: {folds: 2, max_posts: 20000}
confirm: {finalists: 1, seeds: 1, margin: 0.001}
vote: 5
keep: 1
space:
  model.ensemble: {choice: [none, late_fusion, multi_task]}
  eda: {operations: {subset: [sr, ri, rs, rd]}, alpha: {choice: [0.1, 0.3, 0.7]}, max_posts: 200}
  hatexplain: {filter: {choice: [none, all, toxic_only]}, max_posts: 1000}
  train: {damp_above: {choice: [4, 2]}, soft_targets: true, batch_size: 32, min_steps: 400, patience: 0,
          freeze_embeddings: true, rated_posts: 6000,
          harmless_sentences: 0, harmless_comments: 5000, group_swaps: 3000, respellings: 1200}
  decoder: {max_false_alarms: 0.035, max_sentence_alarms: 0.12, max_mention_alarms: 0.05}
kinds:
  ngram:
    ngram: {learning_rate: {log_uniform: [3e-3, 1.5e-2]}, min_steps: {choice: [100, 200, 400]}}
    train: {epochs: {choice: [2, 3]}, dropout: {uniform: [0.1, 0.5]}}
  frozen:
    model.encoder: &small sentence-transformers/all-MiniLM-L6-v2
    head: {layers: [17%, 50%], width: {choice: [32, 64]}, learning_rate: {log_uniform: [2e-3, 1e-2]}}
    train: {rated_posts: 0, harmless_comments: 1500} # Its encoder would have to read them first.
  transformer:
    model.encoder: *small
    train: {learning_rate: {log_uniform: [8e-5, 3e-4]}, epochs: {choice: [1, 2]}, batch_size: 1500 tokens}
  base:
    model: {kind: transformer, ensemble: none, encoder: {choice: [unitary/toxic-bert, FacebookAI/roberta-base]}}
    train: {learning_rate: {log_uniform: [4e-5, 8e-5]}, epochs: 2, batch_size: 1000 tokens}
conditions:
  - if: [semeval, not has semeval]
    because: Without the SemEval data (see `bertoxic data fetch`) there is only the bundled, model-labelled sample
    set: {data.train: sample:train, registry_name: bertoxic-sample, budget.trials: 30}
  - if: not english
    because: The training posts do not look English
    set: {kinds.frozen.model.encoder: &multilingual sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2,
          kinds.transformer.model.encoder: *multilingual, kinds.base.model.encoder: FacebookAI/xlm-roberta-base}
  - if: [many_harmless, not uses data.harmless]
    because: The training posts have many harmless ones of their own
    set: {train.harmless_comments: 0, train.group_swaps: 0, <<: &unbounded
          {decoder.max_false_alarms: null, decoder.max_sentence_alarms: null, decoder.max_mention_alarms: null}}
  - if: [own_harmless, not many_harmless, not uses data.harmless]
    because: Their harmless posts count in the F1 already, and are too few to fit a bound on
    set: {train.harmless_comments: 1500, <<: *unbounded}
  - if: [not has harmless, not uses data.harmless]
    because: English comments say little about false alarms in another language, and Wikipedia's are slow to read
    set: {data.harmless: sample:harmless}
  - if: [under 400 posts, uses data.folds, not uses data.teacher, not uses data.base_model]
    because: A holdout of so few posts would say little
    set: {data.holdout: 0, data.folds: 5}
