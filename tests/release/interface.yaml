# The public interface of the release, read from commit 16cd953. Later code may add to it.
# Never edit this file to make a test pass: users' programs rely on every line.

names:
  bertoxic: [BertoxicError, Detector, Post, Recipe, Span, score, train]
  search: [SearchResult, load_detector, resume_search, run_search]
  search.registry: [Decision, Step, Version, check_name, history, load_detector, promote, record_test_use, register,
    rollback, versions]

parameters:
  bertoxic.Detector.predict: [texts]
  bertoxic.Detector.trained_on: [text]
  bertoxic.Detector.save: [folder]
  bertoxic.Detector.load: [folder, device=None, precision='auto']
  bertoxic.Post: [text, spans=()]
  bertoxic.Post.offsets: []
  bertoxic.Post.to_dict: []
  bertoxic.Recipe.load: [path, overrides=None]
  bertoxic.Recipe.to_keys: []
  bertoxic.Recipe.to_yaml: []
  bertoxic.Recipe.replace: [keys]
  bertoxic.Recipe.fingerprint: ['*ignored']
  bertoxic.Recipe.from_keys: [keys, source=None]
  bertoxic.Recipe.known_keys: []
  bertoxic.Span: [start, end, score=None]
  bertoxic.score: [predicted, gold]
  bertoxic.train: [recipe, '*', on_report=None, device=None, teacher=None]
  search.SearchResult.to_dict: []
  search.load_detector: [model]
  search.resume_search: [name, '*', trials=None, time=None, address=None, storage=None]
  search.run_search: [space, '*', name=None, trials=None, time=None, overrides=None, start_from=None, address=None,
    storage=None]
  search.registry.Step.to_json: []
  search.registry.Step.from_json: [text]
  search.registry.check_name: [name, kind='registry']
  search.registry.history: [name]
  search.registry.load_detector: [model]
  search.registry.promote: [name, version, '*', confidence=0.95, force_reason=None, once=False]
  search.registry.record_test_use: [model, scores]
  search.registry.register: [folder, name, '*', run_id, splits, holdout_f1=None, false_alarms=None, key=None]
  search.registry.rollback: [name, reason=None]
  search.registry.versions: [name]
  bertoxic.settings.home: []

fields:
  bertoxic.Detector: [recipe, decoder, record]
  bertoxic.Post: [text, spans]
  bertoxic.Span: [start, end, score]
  search.SearchResult: [name, run_id, model_uri, promoted, reason, winner, holdout_f1, holdout_interval, false_alarms,
    trials, confirmations, ablations, votes]
  search.registry.Decision: [version, promoted, alias, reason, evidence]
  search.registry.Step: [number, action, version, reason, before, after, evidence, time, id]
  search.registry.Version: [version, aliases, created, run_id, encoder, dev_f1, holdout_f1, false_alarms, posts_per_second,
    test_uses, card]
  Decoder: [kind, threshold, ratio, floor, fill_gaps, whole_words]
  TrainingRecord: [dev, dev_f1_per_post, false_alarms_tuning, posts_per_second, data_versions, train_posts, tokens,
    seconds, device, code_version, reports, cut_short, scored_in]
  Scores: [f1, precision, recall, posts]
  Report: [part, step, progress, loss, merit, dev]
  Trial: [id, state, recipe, dev_f1, error]

properties:
- bertoxic.Detector.size
- bertoxic.Detector.precision
- search.registry.Step.champion

recipe keys:
  data.train: semeval:train
  data.dev: null
  data.harmless: null
  data.teacher: null
  data.holdout: 0.1
  data.drop_dev_from_train: true
  data.text_column: null
  data.spans_column: null
  data.encoding: null
  model.kind: transformer
  model.encoder: google-bert/bert-base-cased
  model.ensemble: none
  model.members: []
  model.window: 512
  train.seed: 0
  train.epochs: 2.0
  train.max_tokens: null
  train.batch_size: 16
  train.learning_rate: 5.0e-05
  train.weight_decay: 0.01
  train.warmup: 0.1
  train.dropout: null
  train.max_grad_norm: 1.0
  train.soft_targets: false
  train.teacher_weight: 0.5
  train.harmless_sentences: 4000
  train.harmless_noise: 0.0
  train.harmless_lookalikes: 0
  train.reports_per_epoch: 4
  train.patience: 4
  train.precision: auto
  train.threads: null
  spacy.passes: 30
  spacy.dropout: 0.5
  spacy.batch_size: 32
  eda.operations: []
  eda.alpha: 0.1
  hatexplain.filter: none
  hatexplain.agreement: intersection
  hatexplain.unmark_stop_words: true
  decoder.kind: auto
  decoder.threshold: 0.5
  decoder.ratio: null
  decoder.floor: null
  decoder.fill_gaps: true
  decoder.whole_words: true
  decoder.max_false_alarms: null

recipe choices:
  model.kind: [transformer, random, spacy]
  model.ensemble: [none, late_fusion, multi_task, vote]
  train.precision: [auto, fp32, bf16, fp16]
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
  keep: 3
  confirm.finalists: 3
  confirm.seeds: 3
  confirm.margin: 0.003
  gate.confidence: 0.95
  ablate: false
  vote: 0
  only: []

shipped spaces: [best, full, paper, quick, small]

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
    argument 1: {default: null, many: true}
    --model: {default: bertoxic}
    --input: {default: null}
    --format:
      default: text
      choices: [text, jsonl, semeval]
    --mask: {default: false, switch: true}
    --address: {default: null}
    --text-column: {default: null}
    --id-column: {default: null}
    --encoding: {default: null}
    --input-format:
      default: null
      choices: [csv, tsv, jsonl, json, parquet, text]
  evaluate:
    --model: {default: bertoxic}
    --split:
      default: null
      choices: [dev, test]
    --input: {default: null}
    --harmless: {default: null}
    --text-column: {default: null}
    --spans-column: {default: null}
    --encoding: {default: null}
    --input-format:
      default: null
      choices: [csv, tsv, jsonl, json, parquet, text]
    --json: {default: false, switch: true}
  score:
    argument 1: {required: true}
    argument 2: {required: true}
    --text-column: {default: null}
    --spans-column: {default: null}
    --id-column: {default: null}
    --encoding: {default: null}
    --input-format:
      default: null
      choices: [csv, tsv, jsonl, json, parquet, text]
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
  logs:
    argument 1: {required: true}
    --address: {default: null}
  stop:
    argument 1: {required: true}
    --address: {default: null}
  models list:
    argument 1: {default: bertoxic}
    --json: {default: false, switch: true}
  models register:
    argument 1: {required: true}
    argument 2: {required: true}
    --json: {default: false, switch: true}
  models promote:
    argument 1: {required: true}
    argument 2: {required: true}
    --confidence: {default: 0.95}
    --force: {default: null}
    --json: {default: false, switch: true}
  models rollback:
    argument 1: {required: true}
    --reason: {default: null}
    --json: {default: false, switch: true}
  data fetch: {}
  data check:
    argument 1: {required: true, many: true}
    --text-column: {default: null}
    --spans-column: {default: null}
    --encoding: {default: null}
    --input-format:
      default: null
      choices: [csv, tsv, jsonl, json, parquet, text]
    --json: {default: false, switch: true}
