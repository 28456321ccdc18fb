# Trains, audits, repairs and retrains a PyTorch network. It requires `python3` with PyTorch and NumPy.
name: pytorch-example
cohort: { format: synthetic-icu, size: 3000 }
instances: 2
models:
  - { name: gru, kind: python, estimator: gru_classifier.GruClassifier, input: sequence, repair: cases }
responsiveness: {}
deployment:
  model: { name: gru, kind: python, estimator: gru_classifier.GruClassifier, input: sequence }
  scenarios: [retraining]
  replicates: 2
