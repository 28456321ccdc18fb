# A real effect: aspirin, against a recurrent ischaemic stroke within 14 days.
# The data are the International Stroke Trial's, version 2 (doi:10.7488/ds/104). Their dates have Polish month names
# and their rows are not in time order, so each replicate shuffles them.
name: trial-ist-effect
cohort:
  format: table
  path: ist.csv.gz
  outcome: { column: ISC14, name: recurrent-stroke }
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
  trial: { arm: RXASP, treated: Y, control: N }
  rates: [0.5, 0.8]
  intervals: 4
  shuffle_times: true
