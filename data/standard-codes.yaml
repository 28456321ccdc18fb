# The codes that measure each attribute in the formats `omop`, `fhir` and `clif`. MIMIC's item ids are in icu-items.yaml.
#
# loinc  LOINC codes. Blood gases and pH are listed only for arterial specimens.
# omop   OMOP standard concept ids.
# clif   CLIF categories, or column names in respiratory_support.
attributes:
  heart-rate: { loinc: [8867-4, 8889-8, 8893-0], omop: [3027018], clif: [heart_rate] }
  respiratory-rate: { loinc: [9279-1], omop: [3024171], clif: [respiratory_rate] }
  oxygen-saturation: { loinc: [59408-5, 2708-6], omop: [40762499, 3016502], clif: [spo2, so2_arterial] }
  systolic-pressure: { loinc: [8480-6, 76534-7, 76215-3], omop: [3004249, 21492239], clif: [sbp] }
  diastolic-pressure: { loinc: [8462-4, 76535-4, 76213-8], omop: [3012888, 21492240], clif: [dbp] }
  mean-pressure: { loinc: [8478-0, 76536-2, 76214-6], omop: [3027598, 21492241], clif: [map] }
  temperature: { loinc: [8310-5, 8331-1, 8332-9, 8333-7, 8329-5], omop: [3020891], clif: [temp_c] }
  inspired-oxygen: { loinc: [3150-0], omop: [3020716], clif: [fio2_set] }
  oxygen-flow: { loinc: [3151-8], omop: [3005629, 3014080], clif: [lpm_set] }
  gcs-eye: { loinc: [9267-6], omop: [3016335], clif: [gcs_eye] }
  gcs-motor: { loinc: [9268-4], omop: [3008223], clif: [gcs_motor] }
  gcs-verbal: { loinc: [9270-0], omop: [3009094], clif: [gcs_verbal] }
  gcs-total: { loinc: [9269-2], omop: [3032652], clif: [gcs_total] }
  height: { loinc: [8302-2], omop: [3036277], clif: [height_cm] }
  weight: { loinc: [29463-7, 3141-9], omop: [3025315, 3013762], clif: [weight_kg] }
  glucose:
    loinc: [2345-7, 2339-0, 41653-7, 14749-6, 15074-8]
    omop: [3004501, 3000483]
    clif: [glucose_serum, glucose_fingerstick]
  ph: { loinc: [2744-1], omop: [3019977], clif: [ph_arterial] }
  creatinine: { loinc: [2160-0, 38483-4, 14682-9], omop: [3016723, 3051825, 3020564], clif: [creatinine] }
  urine-output: { loinc: [9187-6], omop: [3014315] }
  lactate: { loinc: [2524-7, 32693-4, 2518-9], omop: [3014111, 3047181, 3018405], clif: [lactate] }
  potassium: { loinc: [2823-3, 6298-4], omop: [3023103, 3005456], clif: [potassium] }
  sodium: { loinc: [2951-2, 2947-0], omop: [3019550, 3000285], clif: [sodium] }
  chloride: { loinc: [2075-0, 2069-3], omop: [3014576, 3018572], clif: [chloride] }
  bicarbonate: { loinc: [1963-8, 2028-9, 20565-8], omop: [3016293, 3015632, 3014094], clif: [bicarbonate] }
  anion-gap: { loinc: [1863-0, 10466-1, 33037-3], omop: [3037278, 3039000] }
  calcium: { loinc: [17861-6, 49765-1, 2000-8], omop: [3006906, 3032503], clif: [calcium_total] }
  magnesium: { loinc: [19123-9, 2601-3], omop: [3001420], clif: [magnesium] }
  urea-nitrogen: { loinc: [3094-0, 6299-2], omop: [3013682, 3004295], clif: [bun] }
  albumin: { loinc: [1751-7], omop: [3024561], clif: [albumin] }
  bilirubin: { loinc: [1975-2, 14631-6], omop: [3024128], clif: [bilirubin_total] }
  alt: { loinc: [1742-6], omop: [3006923], clif: [alt] }
  ast: { loinc: [1920-8], omop: [3013721], clif: [ast] }
  alkaline-phosphatase: { loinc: [6768-6], omop: [3035995], clif: [alkaline_phosphatase] }
  haemoglobin: { loinc: [718-7], omop: [3000963], clif: [hemoglobin] }
  haematocrit: { loinc: [4544-3, 20570-8], omop: [3023314, 3009542] }
  platelets: { loinc: [777-3, 26515-7], omop: [3024929], clif: [platelet_count] }
  white-cells: { loinc: [6690-2, 26464-8], omop: [3000905], clif: [wbc] }
  red-cell-width: { loinc: [788-0], omop: [3019897] }
  inr: { loinc: [6301-6, 34714-6], omop: [3022217], clif: [inr] }
  prothrombin-time: { loinc: [5902-2], omop: [3034426], clif: [pt] }
  thromboplastin-time: { loinc: [14979-9, 3173-2], omop: [3018677], clif: [ptt] }
  oxygen-tension: { loinc: [2703-7], omop: [3027801], clif: [po2_arterial] }
  carbon-dioxide-tension: { loinc: [2019-8], omop: [3027946], clif: [pco2_arterial] }
  troponin-i: { loinc: [10839-9], omop: [3021337], clif: [troponin_i] }
  troponin-t: { loinc: [6598-7], omop: [3019800], clif: [troponin_t] }
  dialysis: { clif: [crrt] }

# MIMIC items that its OMOP vocabulary maps to one of the concepts above, but that measure something else: a recovery
# score from 0 to 2, a calculated oxygen requirement, and the flow of an additional cannula.
ignored_mimic_items: [228232, 50823, 227287]

# UCUM codes and other spellings, with the spelling in attributes.yaml.
unit_spellings:
  Cel: °C
  "[lb_av]": lb
  "[oz_av]": oz
  "[in_i]": in
  "[in_us]": in
  "1": fraction
  L/L: fraction
  sec: s
  seconds: s
  ug/L: µg/L
  μg/L: µg/L
  μmol/L: µmol/L
  10^3/µL: 10^3/uL
  10^3/μL: 10^3/uL
  10*3/mm3: 10^3/uL
  beats/minute: /min
  breaths/minute: /min
  1/min: /min

# OMOP unit concept ids. For any other, `unit_source_value` is read.
omop_units:
  8483: /min
  8541: /min
  8554: "%"
  8555: s
  8582: cm
  8587: mL
  8636: g/L
  8645: U/L
  8698: L/min
  8713: g/dL
  8739: lb
  8749: µmol/L
  8753: mmol/L
  8840: mg/dL
  8842: ng/mL
  8848: 10^3/uL
  8876: mmHg
  8923: IU/L
  9289: °F
  9327: in
  9330: in
  9444: 10^9/L
  9529: kg
  9557: mEq/L
  586323: °C
