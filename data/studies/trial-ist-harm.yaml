# A real harm: heparin at any dose causes bleeding outside the brain within 14 days.
# The data are the International Stroke Trial's, version 2 (doi:10.7488/ds/104). Their dates have Polish month names
# and their rows are not in time order, so each replicate shuffles them.
name: trial-ist-harm
cohort:
  format: table
  path: ist.csv.gz
  outcome: { column: NCB14, name: bleeding }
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
  rates: [0.25, 0.5]
  intervals: 3
  shuffle_times: true
  held_out: 0.3
