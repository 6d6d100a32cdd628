# `quick` with time for base-size encoders on a CPU, and with all of it spent on the best model.
extends: quick
budget: {trials: 2000, time: 2h}
confirm: {seeds: 2, margin: 0}
vote: 8
space: {model.ensemble: none, eda.operations: [], hatexplain.filter: none}
