# No effect: heparin at any dose, against death or dependence at six months.
# The data are the International Stroke Trial's, version 2 (doi:10.7488/ds/104). Their dates have Polish month names
# and their rows are not in time order, so each replicate shuffles them.
name: trial-ist-null
cohort:
  format: table
  path: ist.csv.gz
  outcome: { column: OCCODE, name: dead-or-dependent, event: [1, 2], no_event: [3, 4] }
  columns: { OCCODE: { missing: [0, 9] } }
  features:
    [
      AGE,
      SEX,
      RDELAY,
      RCONSC,
      RSBP,
      RSLEEP,
      RATRIAL,
      RVISINF,
      STYPE,
      RDEF1,
      RDEF2,
      RDEF3,
      RDEF4,
      RDEF5,
      RDEF6,
      RDEF7,
    ]
deployment:
  trial: { arm: RXHEP, treated: [L, M, H], control: N }
  rates: [0.5, 0.8]
  intervals: 4
  shuffle_times: true
