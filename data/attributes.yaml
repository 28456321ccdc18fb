# The clinical attributes that crashcart knows.
#
# valid       Values outside it are moved to its nearer end...
# outlier     ...unless they lie outside this range too, when they are dropped. Default: `valid`.
# normal      Stands in for a channel that has not yet been measured.
# aliases     Other names for it in people's files. Case, spaces and punctuation do not matter.
# units       Other spellings and units, as [scale, offset]: value in `unit` = value × scale + offset.
# categories  [spelling, score] in one-hot order, for the ICU formats.
#
# The first 17 are the channels of the MIMIC-III benchmark (Harutyunyan et al., Sci Data 6:96, 2019), with its
# order, ranges, normal values and spellings. The other ranges are wide bounds on what a measurement can be,
# chosen for crashcart; they are not reference intervals.

capillary-refill:
  label: Delayed capillary refill
  valid: [0, 1]
  normal: 0
  aliases: [capillary refill rate, cap refill]
  categories: [["0.0", 0], ["1.0", 1]]
diastolic-pressure:
  label: Diastolic pressure
  unit: mmHg
  valid: [0, 375]
  normal: 59
  aliases: [diastolic blood pressure, diastolic, diastolic bp, dbp, dias bp, bp diastolic, diasabp, nidiasabp]
  units: &pressure { kPa: [7.50062] }
inspired-oxygen:
  label: Inspired oxygen
  unit: fraction
  valid: [0.21, 1]
  outlier: [0.2, 1.1]
  normal: 0.21
  aliases: [fraction inspired oxygen, fio2]
  units: { "%": [0.01], percent: [0.01] }
gcs-eye:
  label: Glasgow Coma Scale, eye opening
  valid: [1, 4]
  normal: 4
  aliases: [glascow coma scale eye opening, gcs eyes, gcs e, eye opening]
  categories:
    [
      [To Pain, 2],
      [3 To speech, 3],
      [1 No Response, 1],
      [4 Spontaneously, 4],
      [None, 1],
      [To Speech, 3],
      [Spontaneously, 4],
      [2 To pain, 2],
    ]
gcs-motor:
  label: Glasgow Coma Scale, motor response
  valid: [1, 6]
  normal: 6
  aliases: [glascow coma scale motor response, gcs m, motor response]
  categories:
    [
      [1 No Response, 1],
      [3 Abnorm flexion, 3],
      [Abnormal extension, 2],
      [No response, 1],
      [4 Flex-withdraws, 4],
      [Localizes Pain, 5],
      [Flex-withdraws, 4],
      [Obeys Commands, 6],
      [Abnormal Flexion, 3],
      [6 Obeys Commands, 6],
      [5 Localizes Pain, 5],
      [2 Abnorm extensn, 2],
    ]
gcs-total:
  label: Glasgow Coma Scale
  valid: [3, 15]
  normal: 15
  aliases: [glascow coma scale total, glasgow coma scale total, glasgow coma score, gcs]
  categories:
    [
      ["11", 11],
      ["10", 10],
      ["13", 13],
      ["12", 12],
      ["15", 15],
      ["14", 14],
      ["3", 3],
      ["5", 5],
      ["4", 4],
      ["7", 7],
      ["6", 6],
      ["9", 9],
      ["8", 8],
    ]
gcs-verbal:
  label: Glasgow Coma Scale, verbal response
  valid: [1, 5]
  normal: 5
  aliases: [glascow coma scale verbal response, gcs v, verbal response]
  categories:
    [
      [1 No Response, 1],
      [No Response, 1],
      [Confused, 4],
      [Inappropriate Words, 3],
      [Oriented, 5],
      [No Response-ETT, 1],
      [5 Oriented, 5],
      [Incomprehensible sounds, 2],
      [1.0 ET/Trach, 1],
      [4 Confused, 4],
      [2 Incomp sounds, 2],
      [3 Inapprop words, 3],
    ]
glucose:
  label: Glucose
  unit: mg/dL
  valid: [33, 2000]
  outlier: [0, 2200]
  normal: 128
  aliases: [blood glucose, blood sugar, glu]
  units: { mmol/L: [18.016] }
heart-rate:
  label: Heart rate
  unit: /min
  valid: [0, 350]
  outlier: [0, 390]
  normal: 86
  aliases: [hr, hrt, pulse, pulse rate]
  units: { bpm: [1], beats/min: [1] }
height:
  label: Height
  unit: cm
  valid: [0, 240]
  outlier: [0, 275]
  normal: 170
  units: { m: [100], in: [2.54], inch: [2.54], inches: [2.54] }
mean-pressure:
  label: Mean arterial pressure
  unit: mmHg
  valid: [14, 330]
  outlier: [0, 375]
  normal: 77
  aliases: [mean blood pressure, mean bp, map, mbp, nimap]
  units: *pressure
oxygen-saturation:
  label: Oxygen saturation
  unit: "%"
  valid: [0, 100]
  outlier: [0, 150]
  normal: 98
  aliases: [spo2, sao2, o2sat, o2 saturation, sats]
  units: { percent: [1], fraction: [100] }
respiratory-rate:
  label: Respiratory rate
  unit: /min
  valid: [0, 300]
  outlier: [0, 330]
  normal: 19
  aliases: [rr, resp, resp rate, respiration, respiration rate]
  units: { bpm: [1], breaths/min: [1], insp/min: [1] }
systolic-pressure:
  label: Systolic pressure
  unit: mmHg
  valid: [0, 375]
  normal: 118
  aliases: [systolic blood pressure, systolic, systolic bp, sbp, sys bp, bp systolic, sysabp, nisysabp]
  units: *pressure
temperature:
  label: Temperature
  unit: °C
  valid: [26, 45]
  outlier: [14.2, 47]
  normal: 36.6
  aliases: [temp, body temperature]
  units:
    celsius: [1]
    degC: [1]
    °F: &fahrenheit [0.5555555555555556, -17.77777777777778]
    fahrenheit: *fahrenheit
    degF: *fahrenheit
weight:
  label: Weight
  unit: kg
  valid: [0, 250]
  normal: 81
  aliases: [body weight]
  units: { g: [0.001], lb: [0.453592], lbs: [0.453592], oz: [0.0283495] }
ph:
  label: pH
  valid: [6.3, 8.4]
  outlier: [6.3, 10]
  normal: 7.4
  aliases: [arterial ph]

creatinine:
  label: Creatinine
  unit: mg/dL
  valid: [0.1, 60]
  normal: 1
  aliases: [creat, crea, serum creatinine, scr]
  units: { µmol/L: [0.011312], umol/L: [0.011312] }
urine-output:
  { label: Urine output, unit: mL, valid: [0, 10000], normal: 80, aliases: [urine], units: { L: [1000] } }
lactate: { label: Lactate, unit: mmol/L, valid: [0.1, 40], normal: 1.5, units: { mg/dL: [0.111] } }
potassium:
  {
    label: Potassium,
    unit: mmol/L,
    valid: [0.5, 15],
    normal: 4.1,
    aliases: [k],
    units: &monovalent { mEq/L: [1] },
  }
sodium: { label: Sodium, unit: mmol/L, valid: [50, 225], normal: 140, aliases: [na, sod], units: *monovalent }
chloride: { label: Chloride, unit: mmol/L, valid: [50, 175], normal: 104, aliases: [cl], units: *monovalent }
bicarbonate:
  { label: Bicarbonate, unit: mmol/L, valid: [1, 65], normal: 24, aliases: [hco3], units: *monovalent }
anion-gap: { label: Anion gap, unit: mmol/L, valid: [-10, 60], normal: 13, units: *monovalent }
calcium: { label: Calcium, unit: mg/dL, valid: [1, 30], normal: 8.8, units: { mmol/L: [4.008] } }
magnesium: { label: Magnesium, unit: mg/dL, valid: [0.1, 22], normal: 2, units: { mmol/L: [2.431] } }
urea-nitrogen:
  {
    label: Urea nitrogen,
    unit: mg/dL,
    valid: [0, 300],
    normal: 18,
    aliases: [bun],
    units: { mmol/L: [2.801] },
  }
albumin:
  { label: Albumin, unit: g/dL, valid: [0.5, 7], normal: 3.5, aliases: [alb], units: &protein { g/L: [0.1] } }
bilirubin:
  label: Bilirubin
  unit: mg/dL
  valid: [0, 90]
  normal: 0.8
  aliases: [bili, total bilirubin, bilirubin total]
  units: { µmol/L: [0.05847], umol/L: [0.05847] }
alt:
  { label: Alanine aminotransferase, unit: U/L, valid: [0, 30000], normal: 30, units: &enzyme { IU/L: [1] } }
ast: { label: Aspartate aminotransferase, unit: U/L, valid: [0, 50000], normal: 35, units: *enzyme }
haemoglobin:
  {
    label: Haemoglobin,
    unit: g/dL,
    valid: [1, 25],
    normal: 11,
    aliases: [hemoglobin, hgb, hb],
    units: *protein,
  }
haematocrit:
  {
    label: Haematocrit,
    unit: "%",
    valid: [3, 80],
    normal: 33,
    aliases: [hematocrit, hct],
    units: { fraction: [100] },
  }
platelets:
  {
    label: Platelets,
    unit: 10⁹/L,
    valid: [0, 2500],
    normal: 210,
    aliases: [plt],
    units:
      &cells {
        K/uL: [1],
        10^9/L: [1],
        x10^9/L: [1],
        10^3/uL: [1],
        /uL: [0.001],
        /µL: [0.001],
        /mm3: [0.001],
      },
  }
white-cells:
  { label: White cells, unit: 10⁹/L, valid: [0, 1000], normal: 10, aliases: [wbc, wblc], units: *cells }
red-cell-width: { label: Red cell distribution width, unit: "%", valid: [5, 45], normal: 14, aliases: [rdw] }
inr: { label: International normalised ratio, valid: [0.3, 30], normal: 1.1 }
prothrombin-time: { label: Prothrombin time, unit: s, valid: [5, 200], normal: 13 }
thromboplastin-time:
  { label: Partial thromboplastin time, unit: s, valid: [10, 250], normal: 30, aliases: [ptt, aptt] }
oxygen-tension:
  { label: Oxygen tension, unit: mmHg, valid: [5, 800], normal: 100, aliases: [pao2, po2], units: *pressure }
carbon-dioxide-tension:
  {
    label: Carbon dioxide tension,
    unit: mmHg,
    valid: [5, 250],
    normal: 40,
    aliases: [paco2, pco2],
    units: *pressure,
  }
alkaline-phosphatase:
  { label: Alkaline phosphatase, unit: U/L, valid: [0, 10000], normal: 85, aliases: [alp], units: *enzyme }
cholesterol: { label: Cholesterol, unit: mg/dL, valid: [5, 2000], normal: 160, units: { mmol/L: [38.67] } }
troponin-i:
  {
    label: Troponin I,
    unit: µg/L,
    valid: [0, 1000],
    normal: 0.01,
    units: &troponin { ng/mL: [1], ng/L: [0.001] },
  }
troponin-t: { label: Troponin T, unit: µg/L, valid: [0, 100], normal: 0.01, units: *troponin }
ventilated: { label: Mechanical ventilation, valid: [0, 1], normal: 0, aliases: [mechvent] }
end-tidal-carbon-dioxide: { label: End-tidal carbon dioxide, unit: mmHg, aliases: [etco2], units: *pressure }
base-excess: { label: Base excess, unit: mmol/L }
arterial-saturation: { label: Arterial oxygen saturation, unit: "%", units: { fraction: [100] } }
direct-bilirubin: { label: Direct bilirubin, unit: mg/dL, units: { µmol/L: [0.05847], umol/L: [0.05847] } }
phosphate: { label: Phosphate, unit: mg/dL, units: { mmol/L: [3.097] } }
ionised-calcium:
  label: Ionised calcium
  unit: mmol/L
  valid: [0.1, 5]
  aliases: [ionized calcium, free calcium]
  units: { mg/dL: [0.2495] }
oxygen-flow:
  label: Oxygen flow
  unit: L/min
  valid: [0, 100]
  normal: 0
  aliases: [o2 flow, oxygen flow rate, o2 flow rate]
  units: { lpm: [1] }
fibrinogen: { label: Fibrinogen, unit: mg/dL, units: { g/L: [100] } }

age:
  {
    label: Age,
    unit: years,
    valid: [0, 120],
    aliases: [age years, age at diagnosis, age at admission, age at dx, age at initial pathologic diagnosis],
    units: { y: [1], yr: [1] },
  }
sex: { label: Sex, aliases: [gender], categories: [[female], [male]] }
tumour-size:
  { label: Tumour size, unit: mm, valid: [0, 989], aliases: [tumor size, size mm], units: { cm: [10] } }
positive-nodes:
  label: Positive nodes
  valid: [0, 90]
  aliases:
    [
      nodes,
      nodes positive,
      lymph nodes positive,
      positive lymph nodes,
      lymph nodes examined positive,
      regional nodes positive,
      regional node positive,
      reginol node positive,
    ]
examined-nodes:
  label: Examined nodes
  valid: [0, 90]
  aliases: [nodes examined, lymph nodes examined, regional nodes examined, regional node examined]
grade:
  {
    label: Grade,
    valid: [1, 4],
    aliases: [tumour grade, tumor grade, histologic grade, histological grade, neoplasm histologic grade],
  }
