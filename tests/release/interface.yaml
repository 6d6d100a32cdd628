# What the user docs of the last release, 0.3 (commit bdc873d), show. Later code may add to it.
# A line changes only with an entry in CHANGELOG.md that gives users the step to upgrade.

names:
  bertoxic: [BertoxicError, Detector, Post, Recipe, Span, score, train]
  bertoxic.models: [Tagger]
  search: [SearchResult, load_detector, load_study, load_trials, resume_search, run_search, trainable]
  search.registry: [Decision, Step, Version, history, load_detector, promote, rollback, versions]

# Each call: how many arguments the docs give by position, and those that they give by name.
calls:
  bertoxic.Detector.load: [1, device, precision]
  bertoxic.Detector.predict: [2, threshold, mask, mask_unit]
  bertoxic.Detector.save: [2]
  bertoxic.Detector.words: [2]
  bertoxic.Post: [2, score]
  bertoxic.Post.to_dict: [1]
  bertoxic.Recipe.from_keys: [1]
  bertoxic.Recipe.load: [1, overrides]
  bertoxic.Span: [2, score]
  bertoxic.score: [2]
  bertoxic.train: [1, on_report, device, teacher, base_model]
  bertoxic.models.Tagger.loss: [2]
  search.load_detector: [1]
  search.load_study: [1, storage]
  search.load_trials: [1, storage]
  search.resume_search: [1, trials, time, sampler, pruner, address, storage]
  search.run_search: [1, name, trials, time, overrides, start_from, sampler, pruner, address, storage]
  search.trainable: [1, overrides]
  search.registry.history: [1]
  search.registry.promote: [2, confidence, f1_margin, false_alarm_margin, speedup, cases, force_reason, once]
  search.registry.rollback: [1, reason]
  search.registry.versions: [1]

# The attributes of what the calls return.
fields:
  bertoxic.Detector: [recipe, decoder, record]
  search.SearchResult: [name, promoted, reason, holdout_f1, holdout_interval, trials, confirmations, ablations, votes,
    false_alarms_interval, run_id, model_uri, winner, false_alarms, baseline, gain, front, answers, false_alarms_posts,
    empty_f1, trials_left_out, post_recall, toxic_f1]
  search.registry.Decision: [version, promoted, alias, reason, evidence]
  search.registry.Step: [number, action, version, reason, before, after, evidence, time, id]
  search.registry.Version: [version, aliases, created, run_id, encoder, dev_f1, holdout_f1, false_alarms,
    posts_per_second, test_uses, card, edited]

recipe keys:
  data.train: semeval:train
  data.dev: null
  data.test: null
  data.harmless: null
  data.teacher: null
  data.unlabelled: null
  data.base_model: null
  data.holdout: 0.1
  data.folds: 0
  data.drop_dev_from_train: true
  data.text_column: null
  data.spans_column: null
  data.label_column: null
  data.toxic: []
  data.encoding: null
  data.span_shape: null
  data.counting: null
  data.span_ends: null
  data.harmless_tag: null
  data.agreement: null
  data.sheet: null
  data.quoting: true
  data.skip_faulty_rows: false
  model.kind: transformer
  model.encoder: google-bert/bert-base-cased
  model.depth: null
  model.ensemble: none
  model.members: []
  model.cascade: null
  model.context: sentence
  model.window: 512
  head.layers: [33%, 67%, 100%]
  head.width: 64
  head.blocks: 1
  head.context: 5
  head.learning_rate: 0.002
  head.longest_span: 8
  ngram.rows: 65536
  ngram.width: 32
  ngram.blocks: 3
  ngram.longest_span: 6
  ngram.learning_rate: 0.005
  ngram.batch_size: 64
  ngram.min_steps: 200
  train.seed: 0
  train.epochs: 2.0
  train.max_tokens: null
  train.min_steps: 0
  train.batch_size: 16
  train.learning_rate: 5.0e-05
  train.weight_decay: 0.01
  train.warmup: 0.1
  train.dropout: null
  train.max_grad_norm: 1.0
  train.freeze_embeddings: false
  train.freeze_layers: 0
  train.soft_targets: false
  train.rated_posts: 0
  train.damp_above: null
  train.teacher_weight: 0.5
  train.unlabelled_posts: null
  train.harmless_sentences: 4000
  train.harmless_noise: 0.0
  train.harmless_lookalikes: 0
  train.harmless_comments: 0
  train.group_swaps: 0
  train.respellings: 0
  train.reports_per_epoch: 4
  train.weights: best
  train.patience: 4
  train.precision: auto
  train.threads: null
  spacy.passes: 30
  spacy.dropout: 0.5
  spacy.batch_size: 32
  eda.operations: []
  eda.alpha: 0.1
  eda.max_posts: null
  hatexplain.filter: none
  hatexplain.agreement: intersection
  hatexplain.unmark_stop_words: true
  hatexplain.max_posts: null
  decoder.kind: auto
  decoder.threshold: 0.5
  decoder.ratio: null
  decoder.floor: null
  decoder.fill_gaps: true
  decoder.whole_words: true
  decoder.max_false_alarms: null
  decoder.max_sentence_alarms: null
  decoder.max_mention_alarms: null
  decoder.min_recall: null

recipe choices:
  model.kind: [transformer, frozen, ngram, random, spacy]
  model.ensemble: [none, late_fusion, multi_task, vote]
  model.context: [sentence, post]
  head.context: [1, 3, 5, 7, 9]
  train.precision: [auto, fp32, bf16, fp16, int8]
  train.weights: [best, last]
  hatexplain.filter: [none, all, toxic_only]
  hatexplain.agreement: [intersection, majority]
  decoder.kind: [auto, paper, relative]
  eda.operations:
  - [sr, ri, rs, rd]

space keys:
  registry_name: bertoxic
  seed: 0
  budget.trials: 24
  budget.time: null
  resources.cpus_per_trial: auto
  resources.gpus_per_trial: auto
  resources.max_concurrent: null
  sampler: tpe
  pruner: median
  objectives: [f1]
  min_posts_per_second: null
  keep: 3
  confirm.finalists: 3
  confirm.seeds: 3
  confirm.margin: 0.003
  gate.confidence: 0.95
  gate.f1_margin: 0.02
  gate.false_alarm_margin: null
  gate.speedup: 1.5
  gate.cases: null
  ablate: false
  vote: 0
  only: []

shipped spaces: [best, full, multilingual, paper, quick, small]

options for files: &files
  --text-column: {default: null}
  --encoding: {default: null}
  --input-format: {default: null, choices: [csv, tsv, jsonl, json, parquet, text, excel, conll, zip]}
  --sheet: {default: null}
  --quoting: {default: true, switch: true}
  --skip-faulty-rows: {default: false, switch: true}

options for labels: &labels
  --spans-column: {default: null}
  --label-column: {default: null}
  --toxic: {default: [], many: true}
  --span-shape: {default: null, choices: [offsets, pairs, tags, words]}
  --counting: {default: null, choices: [code-points, utf-16, utf-8, code-points-lf, utf-16-lf]}
  --span-ends: {default: null, choices: [exclusive, inclusive]}
  --harmless-tag: {default: null}
  --agreement: {default: null, choices: [majority, any]}

commands:
  search:
    argument 1: {required: true}
    --name: {default: null}
    --trials: {default: null}
    --time: {default: null}
    --set: {default: null, many: true}
    --from: {default: null}
    --address: {default: null}
    --storage: {default: null}
    --dry-run: {default: false, switch: true}
    --json: {default: false, switch: true}
  resume:
    argument 1: {required: true}
    --trials: {default: null}
    --time: {default: null}
    --address: {default: null}
    --storage: {default: null}
    --json: {default: false, switch: true}
  train:
    argument 1: {required: true}
    --output: {required: true}
    --set: {default: null, many: true}
  ui:
    --port: {default: 5000}
  report:
    argument 1: {required: true}
    --output: {default: null}
    --storage: {default: null}
  table:
    argument 1: {required: true}
    --against: {default: null}
    --storage: {default: null}
    --json: {default: false, switch: true}
  predict:
    <<: [*files]
    argument 1: {default: null, many: true}
    --model: {default: bertoxic}
    --input: {default: null}
    --format: {default: text, choices: [text, jsonl, semeval]}
    --mask: {default: false, switch: true}
    --mask-unit: {default: null, choices: [word, sentence, post]}
    --threshold: {default: null}
    --address: {default: null}
    --id-column: {default: null}
  try:
    <<: [*files]
    --model: {default: null, many: true}
    --input: {default: null}
    --port: {default: 5050}
  export:
    --format: {required: true, choices: [onnx, transformers]}
    --output: {required: true}
    --model: {default: bertoxic}
  score:
    <<: [*files, *labels]
    argument 1: {required: true}
    argument 2: {required: true}
    --json: {default: false, switch: true}
    --id-column: {default: null}
  evaluate:
    <<: [*files, *labels]
    --model: {default: bertoxic}
    --split: {default: null, choices: [dev, test]}
    --input: {default: null}
    --harmless: {default: null}
    --threshold: {default: null}
    --prevalence: {default: null}
    --by: {default: null}
    --json: {default: false, switch: true}
  audit:
    --model: {default: bertoxic}
    --json: {default: false, switch: true}
  submit:
    argument 1: {default: null}
    --resume: {default: null}
    --name: {default: null}
    --trials: {default: null}
    --time: {default: null}
    --set: {default: null, many: true}
    --from: {default: null}
    --address: {default: null}
    --storage: {default: null}
    --env: {default: null, many: true}
    --json: {default: false, switch: true}
  status:
    argument 1: {default: null}
    --json: {default: false, switch: true}
  tracking-uri: {}
  logs:
    argument 1: {required: true}
    --address: {default: null}
  stop:
    argument 1: {required: true}
    --address: {default: null}
  delete:
    argument 1: {required: true}
    --storage: {default: null}
    --yes: {default: false, switch: true}
    -y: {default: false, switch: true}
  models list:
    argument 1: {default: bertoxic}
    --json: {default: false, switch: true}
  models register:
    argument 1: {required: true}
    argument 2: {required: true}
    --json: {default: false, switch: true}
  models promote:
    <<: [*files, *labels]
    argument 1: {required: true}
    argument 2: {required: true}
    --confidence: {default: 0.95}
    --f1-margin: {default: 0.02}
    --false-alarm-margin: {default: null}
    --speedup: {default: 1.5}
    --cases: {default: null}
    --force: {default: null}
    --json: {default: false, switch: true}
  models calibrate:
    <<: [*files, *labels]
    argument 1: {required: true}
    argument 2: {required: true}
    --threshold: {default: null}
    --min-recall: {default: null}
    --input: {default: null}
    --max-false-alarms: {default: null}
    --harmless: {default: null}
    --allow: {default: null}
    --deny: {default: null}
    --json: {default: false, switch: true}
  models rollback:
    argument 1: {required: true}
    --reason: {default: null}
    --json: {default: false, switch: true}
  data fetch: {}
  data check:
    <<: [*files, *labels]
    argument 1: {required: true, many: true}
    --json: {default: false, switch: true}
    --id-column: {default: null}
  data review:
    <<: [*files, *labels]
    argument 1: {required: true}
    --limit: {default: 100}
    --id-column: {default: null}
  data suggest:
    <<: [*files, *labels]
    argument 1: {required: true}
    --limit: {default: 100}
    --labelled: {default: null, many: true}
    --model: {default: null}
    --format: {default: doccano, choices: [doccano, label-studio]}
    --id-column: {default: null}
