/** Anatomic stage without metastasis: a row for each of N0 to N3, a column for each of T0 to T4. */
export const stageGroups = {
  breast: [
    'IA IA IIA IIB IIIB',
    'IIA IIA IIB IIIA IIIB',
    'IIIA IIIA IIIA IIIA IIIB',
    'IIIC IIIC IIIC IIIC IIIC',
  ],
  lung: [
    'IA IA IB IIB IIIA',
    'IIB IIB IIB IIIA IIIA',
    'IIIA IIIA IIIA IIIB IIIB',
    'IIIB IIIB IIIB IIIC IIIC',
  ],
};
