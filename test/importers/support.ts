import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { csvParse } from 'd3-dsv';
import { importers } from '#lib/importers/index.ts';
import { createImportedPredictor } from '#lib/importers/predictor.ts';
import { getFixturePath, readFixture } from '../support/helpers.ts';

export const getModelFixturePath = (name) => getFixturePath(`imported/${name}`);
export const { risks: expectedRisks, vitals } = readFixture('imported/risks.json');
export const NUMERIC_COLUMNS = ['age', 'size_mm', 'nodes', 'grade'];

/** Converts rows of text to a batch. A column with any non-numeric value is categorical. */
export function createTableBatch(rows, inputs = Object.keys(rows[0])) {
  const staticFeatures = Object.keys(rows[0]).map((name) => {
    const labels = [...new Set(rows.map((row) => row[name]))].filter((cell) => cell !== '').sort();
    const isCategorical = labels.some((label) => Number.isNaN(Number(label)));
    return {
      name,
      input: inputs.includes(name),
      ...(isCategorical && { categories: labels.map((label) => ({ label })) }),
    };
  });
  const encodeCell = ({ categories }, cell) =>
    cell === '' ? Number.NaN : (categories?.findIndex(({ label }) => label === cell) ?? Number(cell));
  const records = rows.map((row) => ({
    series: [],
    staticFeatures: Float64Array.from(staticFeatures, (feature) => encodeCell(feature, row[feature.name])),
  }));
  return { layout: { channels: [], staticFeatures, hours: 0 }, records };
}

export const admissionRows = csvParse(readFileSync(getModelFixturePath('admissions.csv'), 'utf8'));
export const admissionsBatch = createTableBatch(admissionRows, NUMERIC_COLUMNS);
/** The records whose risks the fixtures hold. */
export const referenceBatch = { ...admissionsBatch, records: admissionsBatch.records.slice(0, 60) };

/** Six hours of heart rate and pressure, measured on each half hour. */
export const timeSeriesBatch = {
  layout: {
    channels: ['heart-rate', 'systolic-pressure'].map((name) => ({
      name,
      attribute: name,
      input: true,
      normal: 90,
    })),
    staticFeatures: [],
    hours: 6,
  },
  records: vitals.map((hours) => ({
    staticFeatures: new Float64Array(),
    series: [0, 1].map((channel) => ({
      hours: Float64Array.from(hours, (_, hour) => hour + 0.5),
      values: Float64Array.from(hours, (values) => values[channel]),
    })),
  })),
};

/** Opens a study's model entry, calls `callback` with its predictor and scorer, and closes it. */
export async function withModel({ kind, ...entry }, { layout, eventLabel = 'Dead' }, callback) {
  const importer = importers.get(kind);
  const options = importer.options.parse({ threshold: 0.3, ...entry });
  const scorer = await importer.open(options, { layout, eventLabel });
  try {
    return await callback(createImportedPredictor(scorer, options), scorer);
  } finally {
    await scorer.close?.();
  }
}

export const predictRisks = (entry, batch = referenceBatch) =>
  withModel(entry, batch, async (predictor) => (await predictor.predict(batch)).risk);

export const assertInputError = (promise, message) =>
  assert.rejects(promise, { name: 'InputError', message });

export const readModelFixtures = (...names) =>
  Object.fromEntries(names.map((name) => [name, readFileSync(getModelFixturePath(name))]));

export const admissionsCohort = {
  format: 'table',
  path: 'admissions.csv',
  id: 'encounter',
  time: 'admitted',
  outcome: { column: 'status', event: 'Dead' },
  features: NUMERIC_COLUMNS,
  keep: ['sex', 'ward', 'albumin'],
  attributes: { age: 'age', sex: 'sex', 'tumour-size': 'size_mm', 'positive-nodes': 'nodes' },
};

/** Returns a `command` model that runs `body` for each request, with `columns`, `data`, `calls` and `say` in scope. */
export function createCommandModel(body, options) {
  const script = `const say = (value) => console.log(JSON.stringify(value)); let calls = 0;
    require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
      const { columns, data } = JSON.parse(line); calls++; ${body} });`;
  return { kind: 'command', command: [process.execPath, '-e', script], ...options };
}
