# Which of a database's items measure each attribute: a list of codes, or a list of rules.
#
# A rule has `codes` and may have:
#   unit      The items' unit, if it is not the attribute's own.
#   when      [low, high]: only values in this range are in that unit. Staff chart both units under one item.
#   subtract  The volume went in, not out.
#   only      The cohort's `extraction` that reads the items. Default: both.
#   sampled   The items are copies of laboratory results, so they are known only once they are stored.
#   gas       The items are blood gases, which describe the patient only if the specimen was arterial.
#
# `specimen-type`, `dialysis` and `chronic-dialysis` are not attributes: they qualify blood gases and stage AKI.

# Item ids in MIMIC-III and MIMIC-IV. Those of the benchmark's 17 channels follow YerevaNN/mimic3-benchmarks,
# without its urine and other-fluid tests and with MetaVision's capillary refill. The other items, and
# those that only `corrected` reads, follow MIT-LCP/mimic-code.
mimic:
  capillary-refill: [115, 3348, 8377, 223951, 224308]
  diastolic-pressure: [8368, 8440, 8441, 8502, 8503, 8504, 8506, 8507, 8555, 220051, 220180, 224643, 225310]
  inspired-oxygen:
    - { codes: [189, 727, 3420, 3422, 223835], unit: "%", when: &percent [1.1, 1000] }
    - { codes: [190], unit: "%", when: *percent, only: corrected }
  oxygen-flow: [470, 223834, 227582]
  gcs-eye: [184, 220739]
  gcs-motor: [454, 223901]
  gcs-total: [198]
  gcs-verbal: [723, 223900]
  glucose:
    - { codes: [807, 3745, 50809, 50931, 225664] }
    - { codes: [811, 1529, 220621, 226537], sampled: true }
    - { codes: [3744], only: corrected }
  heart-rate: [211, 220045]
  height:
    - { codes: [226730] }
    - { codes: [1394, 226707], unit: in }
    - { codes: [920], unit: in, only: corrected }
  mean-pressure:
    - { codes: [52, 224, 456, 3312, 3314, 3316, 3320, 3322, 6702, 220052, 220181, 224322, 225312] }
    - { codes: [443], only: corrected }
  oxygen-saturation:
    - { codes: [646, 8498, 220277], unit: fraction, when: [0, 1] }
    - { codes: [834, 220227], unit: fraction, when: [0, 1], sampled: true }
    - { codes: [50817], unit: fraction, when: [0, 1], gas: true }
  respiratory-rate:
    - { codes: [615, 618, 3603, 220210, 224690] }
    # Spontaneous breaths only, which are 0 in a fully ventilated patient.
    - { codes: [614, 651, 224422, 224689], only: published }
  systolic-pressure:
    [51, 442, 455, 3313, 3315, 3317, 3321, 3323, 6701, 220050, 220179, 224167, 225309, 227243]
  temperature:
    - { codes: [676, 677, 678, 679, 3654, 3655, 223761, 223762], unit: °F, when: &fahrenheit [79, 1000] }
    - { codes: [226329, 227632, 227634], unit: °F, when: *fahrenheit, only: corrected }
  weight:
    - { codes: [762, 763, 3580, 3693, 224639, 226512] }
    - { codes: [3581, 226531], unit: lb }
    - { codes: [3582], unit: oz }
  ph:
    - { codes: [50820] }
    - { codes: [780, 860, 1126, 1673, 3839, 4202, 4753, 220274, 223830], sampled: true }
  creatinine: [50912]
  urine-output:
    - codes:
        [40055, 40056, 40057, 40069, 40085, 40086, 40094, 40096, 40405, 40428, 40473, 40651, 40715, 43175]
    - codes: [226557, 226558, 226559, 226560, 226561, 226563, 226564, 226565, 226567, 226584, 227489]
    - { codes: [227488], subtract: true }
  lactate: [50813]
  potassium: [50822, 50971]
  sodium: [50824, 50983]
  chloride: [50806, 50902]
  bicarbonate: [50882]
  anion-gap: [50868]
  calcium: [50893]
  magnesium: [50960]
  urea-nitrogen: [51006]
  albumin: [50862]
  bilirubin: [50885]
  alt: [50861]
  ast: [50878]
  haemoglobin: [50811, 51222]
  haematocrit: [50810, 51221]
  platelets: [51265]
  white-cells: [51300, 51301]
  red-cell-width: [51277]
  inr: [51237]
  prothrombin-time: [51274]
  thromboplastin-time: [51275]
  oxygen-tension: [{ codes: [50821], gas: true }]
  carbon-dioxide-tension: [{ codes: [50818], gas: true }]
  specimen-type: [50800, 52033]
  dialysis: [152, 227290, 225441, 225802, 225803, 225805, 225809, 225955]
  chronic-dialysis: [225126]

# In eICU: `labname` in lab, the label or name in nurseCharting, "I&O|Urine" for any urine in intakeOutput,
# "treatment|" for treatment and pastHistory, and column names in patient, vitalPeriodic and vitalAperiodic. The nurses' items are those of
# mostafaalishahi/eICU_Benchmark, with the other mean pressures and coma score that MIT-LCP/eicu-code reads.
eicu:
  diastolic-pressure:
    [Invasive BP Diastolic, Non-Invasive BP Diastolic, systemicdiastolic, noninvasivediastolic]
  inspired-oxygen:
    - { codes: [FiO2], unit: "%", when: *percent }
  oxygen-flow: [O2 L/%]
  gcs-eye: [Eyes]
  gcs-motor: [Motor]
  gcs-total: [GCS Total, Score (Glasgow Coma Scale)]
  gcs-verbal: [Verbal]
  glucose: [glucose, bedside glucose]
  heart-rate: [Heart Rate, heartrate]
  height: [admissionheight]
  mean-pressure:
    [
      MAP (mmHg),
      Arterial Line MAP (mmHg),
      Invasive BP Mean,
      Non-Invasive BP Mean,
      systemicmean,
      noninvasivemean,
    ]
  oxygen-saturation: [O2 Saturation, sao2]
  respiratory-rate: [Respiratory Rate, respiration]
  systolic-pressure: [Invasive BP Systolic, Non-Invasive BP Systolic, systemicsystolic, noninvasivesystolic]
  temperature:
    - { codes: [Temperature (C), Temperature (F), temperature], unit: °F, when: *fahrenheit }
  weight: [admissionweight]
  ph: [pH]
  creatinine: [creatinine]
  urine-output: ["I&O|Urine"]
  lactate: [lactate]
  potassium: [potassium]
  sodium: [sodium]
  chloride: [chloride]
  bicarbonate: [bicarbonate]
  anion-gap: [anion gap]
  calcium: [calcium]
  magnesium: [magnesium]
  urea-nitrogen: [BUN]
  albumin: [albumin]
  bilirubin: [total bilirubin]
  alt: [ALT (SGPT)]
  ast: [AST (SGOT)]
  haemoglobin: [Hgb]
  haematocrit: [Hct]
  platelets: [platelets x 1000]
  white-cells: [WBC x 1000]
  red-cell-width: [RDW]
  inr: [PT - INR]
  prothrombin-time: [PT]
  thromboplastin-time: [PTT]
  oxygen-tension: [paO2]
  carbon-dioxide-tension: [paCO2]
  dialysis: [treatment|dialysis]
  chronic-dialysis: [treatment|chronic dialysis]
