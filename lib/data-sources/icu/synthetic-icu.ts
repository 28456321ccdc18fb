import { z } from 'zod';
import { checkLimit } from '../../cohort/limits.ts';
import type { RecordSchema } from '../../cohort/records.ts';
import { toStoredValue } from '../../cohort/variables.ts';
import { createRandomStream, type Random } from '../../statistics/random.ts';
import { cohortKeys, createSizeOption, defineDataSource } from '../data-source.ts';
import { type GeneratedRecord, generateRecords } from '../generate-records.ts';
import { createKdigoTable } from './kdigo.ts';
import { stayKeys } from './options.ts';
import { deriveOutcomes } from './outcomes.ts';
import {
  type MeasurementPanel,
  measurementPanels,
  type SyntheticPatient,
  samplePatient,
} from './physiology.ts';
import { createIcuSchema } from './record-schema.ts';
import { addStayColumns, assertAnchorWithinHours, setStayAnchors } from './stays.ts';

const AVAILABLE_HOURS = 48;
const MEAN_OBSERVATIONS_PER_STAY = 400;
const FIRST_DAY = Date.UTC(2015, 0, 1);
const LAST_DAY = Date.UTC(2025, 0, 1);

/** Returns the hours at which `panel` is measured, and its values at each hour. */
function samplePanel(
  panel: MeasurementPanel,
  patient: SyntheticPatient,
  stayHours: number,
  random: Random,
): [number[], number[][]] {
  const hours: number[] = [];
  const panelValues: number[][] = [];
  if (random.uniform() >= panel.patientFraction) return [hours, panelValues];
  const patientEffects: number[] = [];
  let drawIndex = 0;
  const sampleNoise = (betweenSd: number, withinSd: number): number => {
    patientEffects[drawIndex] ??= random.normal();
    return betweenSd * patientEffects[drawIndex++] + withinSd * random.normal();
  };
  const lastHour = Math.min(stayHours, panel.lastHour ?? AVAILABLE_HOURS);
  for (let hour = Math.min(panel.intervalHours, 4) * random.uniform(); hour <= lastHour;) {
    drawIndex = 0;
    hours.push(Math.floor(hour * 60) / 60);
    panelValues.push(panel.sampleValues(patient.getSeverities(hour), sampleNoise, patient));
    hour += panel.intervalHours * (0.6 + 0.8 * random.uniform());
  }
  return [hours, panelValues];
}

function generateStay({ channels }: RecordSchema, random: Random, admitted: number): GeneratedRecord {
  const patient = samplePatient(random);
  const died = random.uniform() < patient.risk;
  const stayHours = AVAILABLE_HOURS + Math.ceil(90 * Math.exp(0.9 * random.normal()));
  const series = new Array(channels.length);
  for (const panel of measurementPanels) {
    const [hours, panelValues] = samplePanel(panel, patient, stayHours, random);
    panel.attributes.forEach((attribute, attributeIndex) => {
      const channel = channels.findIndex(({ name }) => name === attribute);
      series[channel] = {
        hours,
        values: panelValues.map((values) => toStoredValue(channels[channel], values[attributeIndex])),
      };
    });
  }
  const outcomes = { 'hospital-death': { occurred: Number(died), hour: stayHours } };
  return {
    series,
    staticFeatures: [patient.age, Number(patient.male), patient.risk],
    outcomes,
    admissionTime: admitted,
    stayHours,
  };
}

export const syntheticIcu = defineDataSource({
  version: 1,
  options: z.strictObject({
    format: z.literal('synthetic-icu').describe('Generated ICU stays with a known true risk of death.'),
    ...cohortKeys,
    size: createSizeOption(2000),
    ...stayKeys,
  }),

  async loadTables(builder, options) {
    assertAnchorWithinHours(options, AVAILABLE_HOURS);
    const { size } = options;
    checkLimit('observations', size * MEAN_OBSERVATIONS_PER_STAY, 'A cohort of that size');
    const channelNames = measurementPanels.flatMap(({ attributes }) => attributes);
    const icuSchema = createIcuSchema(channelNames, ['age', 'sex'], options);
    const layout = {
      ...icuSchema,
      staticFeatures: [...icuSchema.staticFeatures, { name: 'true-risk', input: false }],
    };
    await generateRecords(builder, layout, size, (record) => {
      const random = createRandomStream(...builder.seed, 'synthetic-icu', record);
      const admitted = FIRST_DAY + Math.floor(((record + random.uniform()) / size) * (LAST_DAY - FIRST_DAY));
      return generateStay(layout, random, admitted);
    });
    await addStayColumns(builder);
    await builder.database.run(`
      UPDATE records SET died = occurred, death_hour = CASE WHEN occurred = 1 THEN hour ELSE 'infinity' END
      FROM outcomes WHERE outcomes.record = records.record;
      DELETE FROM outcomes`);
    await setStayAnchors(builder, options);
    await createKdigoTable(builder, layout, options.aki.urine);
    await deriveOutcomes(builder, layout, options);
    return { layout, outcome: options.outcome, timeOrder: 'dates' };
  },
});
