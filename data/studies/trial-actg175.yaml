# A large effect, with 3 to 1 allocation: three newer regimens against zidovudine alone, for progression of HIV or death.
# The data are ACTG 175's (Hammer et al. 1996), from the R package speff2trial. They have no dates.
name: trial-actg175
cohort:
  format: table
  path: actg175.csv.gz
  id: pidnum
  outcome: { column: cens, name: progression-or-death }
  features: [age, wtkg, karnof, preanti, symptom, drugs, cd40, cd80]
deployment:
  trial: { arm: arms, treated: [1, 2, 3], control: 0 }
  rates: [0.5, 0.8]
  intervals: 3
  holdout: 0.3
