# The zones by which test cases are labelled. A study can add to them or replace them: see docs/responsiveness.md.
#
# A vital's zone is critical where NEWS2 gives its red score of 3. Where NEWS2 has no red band, it is critical where
# APACHE II gives 3 points or more; where neither covers the attribute, the zone's own source decides.
# `normal` (the controls' value), `range` and `noise` are crashcart's choices. No clinician has reviewed them.

sources:
  news2: "Royal College of Physicians. National Early Warning Score (NEWS) 2. London, 2017. Chart 1."
  apache-ii: "APACHE II (Knaus et al. 1985), as tabulated in the MSD Manual, Critical Care Scoring Systems."
  glucose-consensus: "Agiostratidou G et al. Diabetes Care 2017;40:1622-30, as summarised in ADA Standards of Care: levels 1 and 2 of hypo- and hyperglycaemia."
  hypertensive-crisis: "Systolic above 180 or diastolic above 120 mmHg. Cooper EM Daily, Defining Hypertensive Crisis, after Peixoto AJ, NEJM 2019;381:1843-52."
  low-diastolic: "Below 50 mmHg. Winters M, Pay Attention to the Diastolic Blood Pressure (University of Maryland), after Hernandez G et al., Intensive Care Med 2022."
  pias: "Pias TS et al. Commun Med 2025;5:62, and its published test-set scripts (TRUSTWORTHY-ML)."
  gcs: "Glasgow Coma Scale severity bands, as given by Beth Israel Deaconess Medical Center."
  ajcc-breast: "AJCC TNM staging of breast cancer, as tabulated in the National Cancer Institute's PDQ and Harrison's Manual of Medicine."
  tnm-lung: "TNM staging of lung cancer, 8th edition, as tabulated in Egypt J Radiol Nucl Med 2019, doi:10.1186/s43055-019-0081-0."
  grade: "Histological grades G1 to G4, of which G3 and G4 are high. Michigan Oncology Quality Consortium, abstraction guide."
  kost: "Kost GJ. JAMA 1990;263:704-7: the mean critical limits in a survey of US medical centres."
  kost-table: "Kost GJ. Table of critical limits. MLO Clinical Laboratory Reference 2023-24."
  lactate: "4 mmol/L or more: the best cut-off for death within 3 days among 3,325 inpatients (PMC6686323)."
  arup: "ARUP Laboratories. Critical Values List, revision 34, April 2019. The limit depends on the assay."
  sofa: "SOFA (Vincent JL et al. Intensive Care Med 1996;22:707-10): the band that scores no points."
  reference-interval: "A customary adult reference interval, chosen for crashcart. Laboratories' intervals differ."

vitals:
  heart-rate:
    normal: 72
    range: [20, 200]
    noise: 4
    zones:
      - { name: critical-low, up_to: 40, critical: true, source: news2 }
      - { name: low, up_to: 50, source: news2 }
      - { name: normal, up_to: 90, source: news2 }
      - { name: high, up_to: 130, source: news2 }
      - { name: critical-high, critical: true, source: news2 }
  systolic-pressure:
    normal: 122
    range: [50, 260]
    noise: 6
    zones:
      - { name: critical-low, up_to: 90, critical: true, source: news2 }
      - { name: low, up_to: 110, source: news2 }
      - { name: normal, up_to: 180, source: news2 }
      - { name: high, up_to: 219, source: hypertensive-crisis }
      - { name: critical-high, critical: true, source: news2 }
  diastolic-pressure:
    normal: 70
    range: [20, 150]
    noise: 4
    zones:
      - { name: critical-low, up_to: 39, critical: true, source: pias }
      - { name: low, up_to: 49, source: low-diastolic }
      - { name: normal, up_to: 120, source: hypertensive-crisis }
      - { name: critical-high, critical: true, source: hypertensive-crisis }
  mean-pressure:
    normal: 87
    range: [30, 180]
    noise: 4
    zones:
      - { name: critical-low, up_to: 49, critical: true, source: apache-ii }
      - { name: low, up_to: 69, source: apache-ii }
      - { name: normal, up_to: 109, source: apache-ii }
      - { name: high, up_to: 129, source: apache-ii }
      - { name: critical-high, critical: true, source: apache-ii }
  respiratory-rate:
    normal: 16
    range: [2, 50]
    noise: 1.5
    zones:
      - { name: critical-low, up_to: 8, critical: true, source: news2 }
      - { name: low, up_to: 11, source: news2 }
      - { name: normal, up_to: 20, source: news2 }
      - { name: high, up_to: 24, source: news2 }
      - { name: critical-high, critical: true, source: news2 }
  oxygen-saturation:
    normal: 98
    range: [60, 100]
    noise: 1
    zones:
      - { name: critical-low, up_to: 91, critical: true, source: news2 }
      - { name: low, up_to: 95, source: news2 }
      - { name: normal, source: news2 }
  temperature:
    normal: 37
    range: [30, 42]
    resolution: 0.1
    noise: 0.2
    zones:
      - { name: critical-low, up_to: 35, critical: true, source: news2 }
      - { name: low, up_to: 36, source: news2 }
      - { name: normal, up_to: 38, source: news2 }
      - { name: high, up_to: 39, source: news2 }
      - { name: critical-high, critical: true, source: apache-ii }
  glucose:
    normal: 105
    range: [33, 600]
    noise: 8
    zones:
      - { name: critical-low, up_to: 53, critical: true, source: glucose-consensus }
      - { name: low, up_to: 69, source: glucose-consensus }
      - { name: normal, up_to: 180, source: glucose-consensus }
      - { name: high, up_to: 250, source: glucose-consensus }
      - { name: critical-high, critical: true, source: glucose-consensus }
  ph:
    normal: 7.4
    range: [6.8, 7.8]
    resolution: 0.01
    noise: 0.02
    zones:
      - { name: critical-low, up_to: 7.24, critical: true, source: apache-ii }
      - { name: low, up_to: 7.32, source: apache-ii }
      - { name: normal, up_to: 7.49, source: apache-ii }
      - { name: high, up_to: 7.59, source: apache-ii }
      - { name: critical-high, critical: true, source: apache-ii }

consciousness:
  gcs-total:
    normal: 15
    range: [3, 15]
    zones:
      - { name: severe, up_to: 8, critical: true, source: gcs }
      - { name: moderate, up_to: 12, source: gcs }
      - { name: mild, up_to: 14, source: gcs }
      - { name: normal, source: gcs }
  # The parts have no zones of their own: a case is labelled by its total.
  gcs-eye: { normal: 4, range: [1, 4], zones: [{ name: any, source: gcs }] }
  gcs-motor: { normal: 6, range: [1, 6], zones: [{ name: any, source: gcs }] }
  gcs-verbal: { normal: 5, range: [1, 5], zones: [{ name: any, source: gcs }] }

# The critical limits are those at which a laboratory telephones the ward, which need not predict the outcome.
# `loadCohortZones` therefore makes such a zone advisory unless the training patients in it had an excess risk.
laboratory:
  potassium:
    normal: 4.2
    range: [1.8, 8.5]
    resolution: 0.1
    noise: 0.1
    zones:
      - { name: critical-low, up_to: 2.8, critical: true, source: kost }
      - { name: low, up_to: 3.4, source: apache-ii }
      - { name: normal, up_to: 5.4, source: apache-ii }
      - { name: high, up_to: 6.1, source: apache-ii }
      - { name: critical-high, critical: true, source: kost }
  sodium:
    normal: 140
    range: [105, 180]
    noise: 1
    zones:
      - { name: critical-low, up_to: 120, critical: true, source: kost }
      - { name: low, up_to: 129, source: apache-ii }
      - { name: normal, up_to: 149, source: apache-ii }
      - { name: high, up_to: 157, source: apache-ii }
      - { name: critical-high, critical: true, source: kost }
  lactate:
    normal: 1.2
    range: [0.3, 15]
    resolution: 0.1
    noise: 0.2
    zones:
      - { name: normal, up_to: 2, source: reference-interval }
      - { name: high, up_to: 3.9, source: reference-interval }
      - { name: critical-high, critical: true, source: lactate }
  carbon-dioxide-tension:
    normal: 40
    range: [10, 110]
    noise: 2
    zones:
      - { name: critical-low, up_to: 19, critical: true, source: kost }
      - { name: low, up_to: 34, source: reference-interval }
      - { name: normal, up_to: 45, source: reference-interval }
      - { name: high, up_to: 66, source: reference-interval }
      - { name: critical-high, critical: true, source: kost }
  oxygen-tension:
    normal: 95
    range: [25, 200]
    noise: 4
    zones:
      - { name: critical-low, up_to: 43, critical: true, source: kost }
      - { name: low, up_to: 70, source: apache-ii }
      - { name: normal, source: apache-ii }
  bicarbonate:
    normal: 25
    range: [4, 55]
    noise: 1
    zones:
      - { name: critical-low, up_to: 11, critical: true, source: kost }
      - { name: low, up_to: 21, source: apache-ii }
      - { name: normal, up_to: 31, source: apache-ii }
      - { name: high, up_to: 39, source: apache-ii }
      - { name: critical-high, critical: true, source: kost-table }
  haemoglobin:
    normal: 13
    range: [3, 23]
    resolution: 0.1
    noise: 0.2
    zones:
      - { name: critical-low, up_to: 6.6, critical: true, source: kost }
      - { name: low, up_to: 11.9, source: reference-interval }
      - { name: normal, up_to: 17, source: reference-interval }
      - { name: high, up_to: 19.8, source: reference-interval }
      - { name: critical-high, critical: true, source: kost }
  haematocrit:
    normal: 39
    range: [10, 70]
    resolution: 0.1
    noise: 0.8
    zones:
      - { name: critical-low, up_to: 18, critical: true, source: kost }
      - { name: low, up_to: 29.9, source: apache-ii }
      - { name: normal, up_to: 45.9, source: apache-ii }
      - { name: high, up_to: 60.9, source: apache-ii }
      - { name: critical-high, critical: true, source: kost }
  platelets:
    normal: 230
    range: [2, 1500]
    noise: 8
    zones:
      - { name: critical-low, up_to: 37, critical: true, source: kost }
      - { name: low, up_to: 149, source: reference-interval }
      - { name: normal, up_to: 450, source: reference-interval }
      - { name: high, up_to: 909, source: reference-interval }
      - { name: critical-high, critical: true, source: kost }
  white-cells:
    normal: 8
    range: [0.1, 80]
    resolution: 0.1
    noise: 0.4
    zones:
      - { name: critical-low, up_to: 2, critical: true, source: kost }
      - { name: low, up_to: 2.9, source: apache-ii }
      - { name: normal, up_to: 14.9, source: apache-ii }
      - { name: high, up_to: 36.9, source: apache-ii }
      - { name: critical-high, critical: true, source: kost }
  creatinine:
    normal: 0.9
    range: [0.3, 15]
    resolution: 0.1
    noise: 0.05
    zones:
      - { name: normal, up_to: 1.4, source: apache-ii }
      - { name: high, up_to: 7.3, source: apache-ii }
      - { name: critical-high, critical: true, source: kost-table }
  bilirubin:
    normal: 0.7
    range: [0.1, 45]
    resolution: 0.1
    noise: 0.1
    zones:
      - { name: normal, up_to: 1.1, source: sofa }
      - { name: high, up_to: 14.9, source: sofa }
      - { name: critical-high, critical: true, source: kost-table }
  magnesium:
    normal: 2
    range: [0.4, 9]
    resolution: 0.1
    noise: 0.1
    zones:
      - { name: critical-low, up_to: 1, critical: true, source: kost }
      - { name: low, up_to: 1.6, source: reference-interval }
      - { name: normal, up_to: 2.4, source: reference-interval }
      - { name: high, up_to: 4.8, source: reference-interval }
      - { name: critical-high, critical: true, source: kost-table }
  calcium:
    normal: 9.3
    range: [4, 17]
    resolution: 0.1
    noise: 0.2
    zones:
      - { name: critical-low, up_to: 6.6, critical: true, source: kost-table }
      - { name: low, up_to: 8.4, source: reference-interval }
      - { name: normal, up_to: 10.5, source: reference-interval }
      - { name: high, up_to: 12.8, source: reference-interval }
      - { name: critical-high, critical: true, source: kost-table }
  ionised-calcium:
    normal: 1.2
    range: [0.5, 2.2]
    resolution: 0.01
    noise: 0.02
    zones:
      - { name: critical-low, up_to: 0.82, critical: true, source: kost }
      - { name: low, up_to: 1.09, source: reference-interval }
      - { name: normal, up_to: 1.35, source: reference-interval }
      - { name: high, up_to: 1.54, source: reference-interval }
      - { name: critical-high, critical: true, source: kost-table }
  troponin-i:
    normal: 0.01
    range: [0, 20]
    resolution: 0.01
    zones:
      - { name: normal, up_to: 0.04, source: reference-interval }
      - { name: high, up_to: 0.29, source: reference-interval }
      - { name: critical-high, critical: true, source: arup }

# Critical here means the highest T categories, the N categories that alone make stage III, and high grade.
# `paper_label` is the label of Pias et al., who expect death at any T1 to T3, N1 to N3 or grade 2 to 4.
breast:
  tumour-size:
    normal: 10
    range: [0, 140]
    one_sided: true
    zones:
      - { name: T0, up_to: 0, source: ajcc-breast, paper_label: no-event }
      - { name: T1, up_to: 20, source: ajcc-breast, paper_label: event }
      - { name: T2, up_to: 50, source: ajcc-breast, paper_label: event }
      - { name: T3, critical: true, source: ajcc-breast }
  positive-nodes: &nodes
    normal: 0
    range: [0, 25]
    one_sided: true
    zones:
      - { name: N0, up_to: 0, source: ajcc-breast }
      - { name: N1, up_to: 3, source: ajcc-breast, paper_label: event }
      - { name: N2, up_to: 9, critical: true, source: ajcc-breast }
      - { name: N3, critical: true, source: ajcc-breast }
  examined-nodes: &examined
    normal: 12
    range: [1, 60]
    zones: [{ name: any, source: pias, paper_label: none }]
  grade: &grade
    normal: 1
    range: [1, 4]
    one_sided: true
    zones:
      - { name: G1, up_to: 1, source: grade }
      - { name: G2, up_to: 2, source: grade, paper_label: event }
      - { name: G3, up_to: 3, critical: true, source: grade }
      - { name: G4, critical: true, source: grade }

lung:
  tumour-size:
    normal: 10
    range: [0, 140]
    one_sided: true
    zones:
      - { name: T0, up_to: 0, source: tnm-lung, paper_label: no-event }
      - { name: T1, up_to: 30, source: tnm-lung, paper_label: event }
      - { name: T2, up_to: 50, source: tnm-lung, paper_label: event }
      - { name: T3, up_to: 70, critical: true, source: tnm-lung }
      - { name: T4, critical: true, source: tnm-lung }
  # Lung N goes by where the nodes lie, which a count does not tell. As in the paper, the breast's counts stand in.
  positive-nodes: *nodes
  examined-nodes: *examined
  grade: *grade
