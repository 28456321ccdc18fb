// Converts records to and from the browser's form, and scores an edited record.
import { sort } from 'd3-array';
import { extractWindow } from '../lib/audits/hourly/windows.ts';
import { getAttributes } from '../lib/cohort/attributes.ts';
import { Cleaner } from '../lib/cohort/clean.ts';
import { attachRawRecord } from '../lib/cohort/raw-values.ts';
import type { PatientRecord, RecordBatch, RecordSchema } from '../lib/cohort/records.ts';
import { listVariables, type VariableRef } from '../lib/cohort/variables.ts';
import { getErrorMessage, InputError } from '../lib/errors.ts';
import type { Predictor } from '../lib/learners/predictor.ts';
import { loadZones } from '../lib/test-cases/zones.ts';
import type { ModelScore, Patient, Readings, ScopeInfo, Score, ScoreRequest, VariableInfo } from './api.ts';
import { findRecordedScore } from './predictions.ts';
import type { ExplorerScope } from './scope.ts';

const toReadings = ({ series, staticFeatures }: PatientRecord): Readings[] => [
  ...series.map(({ hours, values }) => ({ hours: [...hours], values: [...values] })),
  ...Array.from(staticFeatures, (value) =>
    Number.isNaN(value) ? { hours: [], values: [] } : { hours: [0], values: [value] },
  ),
];

const toRecord = (variables: readonly Readings[], { channels }: RecordSchema): PatientRecord => ({
  series: variables
    .slice(0, channels.length)
    .map(({ hours, values }) => ({ hours: Float64Array.from(hours), values: Float64Array.from(values) })),
  staticFeatures: Float64Array.from(
    variables.slice(channels.length),
    ({ values }) => values[0] ?? Number.NaN,
  ),
});

export const toPatient = (title: string, record: PatientRecord): Patient => ({
  title,
  cleaned: toReadings(record),
  raw: record.raw && toReadings(record.raw),
});

export async function getPatient(scope: ExplorerScope, id: string): Promise<Patient> {
  const cohort = await scope.loadCohort();
  const row = cohort.ids.indexOf(id);
  if (row < 0) throw new InputError('The cohort has no record with that id.');
  return {
    ...toPatient(
      `Record ${id}, ${cohort.labels[row] ? 'with' : 'without'} the outcome`,
      cohort.batch([row]).records[0],
    ),
    id,
  };
}

function describeVariable({ kind, variable }: VariableRef, inputNames: ReadonlySet<string>): VariableInfo {
  const { name, attribute = '', unit, categories, input } = variable;
  const zones = (!categories && loadZones().get(attribute)?.zones) || [];
  const levels = categories?.map(({ label, score }, value) => ({ value, label, score }));
  return {
    label: getAttributes().get(attribute)?.label ?? name,
    unit,
    isChannel: kind === 'channel',
    isInput: input || inputNames.has(name) || inputNames.has(attribute),
    levels: levels && sort(levels, ({ score }) => score),
    domain:
      zones.length > 0
        ? [Math.min(...zones.map(({ low }) => low)), Math.max(...zones.map(({ high }) => high))]
        : undefined,
    validRange: getAttributes().get(attribute)?.valid,
    zones: zones.filter(({ critical }) => critical).map(({ low, high }) => [low, high]),
  };
}

export async function describeScope(scope: ExplorerScope): Promise<ScopeInfo> {
  const layout = await scope.loadLayout();
  const models = await Array.fromAsync(scope.modelNames, (name) => scope.getModel(name));
  const inputNames = new Set(models.flatMap(({ predictor }) => predictor?.inputs ?? []));
  const hasCohort = !!scope.findDirectory('cohort');
  const groupingFeatures = layout.staticFeatures.filter(
    ({ categories, attribute }) => hasCohort && (categories || attribute === 'age'),
  );
  const studyGroupings = scope.studyGroupings.keys();
  return {
    hasCohort,
    variables: listVariables(layout).map((variableRef) => describeVariable(variableRef, inputNames)),
    windowHours: layout.hours,
    isHourly: !!scope.results.study.prediction,
    models: models.map(({ name, state, detail }) => ({ name, state, detail })),
    groupings: hasCohort
      ? [...new Set([...studyGroupings, ...groupingFeatures.map(({ name }) => name)])]
      : [],
  };
}

/** Applies the cohort's range cleaning to an edit, as `predict` does to a file's values. */
function cleanReadings({ hours, values }: Readings, cleaner: Cleaner): Readings {
  const cleanedValues = values.map((value, index) => cleaner.cleanValue(value, hours[index]));
  const isKept = (_: number, index: number): boolean => !Number.isNaN(cleanedValues[index]);
  return { hours: hours.filter(isKept), values: cleanedValues.filter(isKept) };
}

async function predictRecord(predictor: Predictor, batch: RecordBatch): Promise<Score> {
  const { threshold, inPoints } = predictor;
  const { risk, priority = risk } = await predictor.predict(batch);
  return { risk: risk[0], priority: priority[0], threshold, alert: priority[0] >= threshold, inPoints };
}

export async function scorePatient(
  scope: ExplorerScope,
  { patient, edits, hour }: ScoreRequest,
): Promise<ModelScore[]> {
  const layout = await scope.loadLayout();
  const { cohort, prediction } = scope.results.study as { cohort: { clean?: boolean }; prediction?: unknown };
  const variables = listVariables(layout);
  const cleaned = variables.map(({ variable }, index) =>
    edits[index]
      ? cleanReadings(edits[index], new Cleaner(variable, cohort.clean ?? true))
      : patient.cleaned[index],
  );
  const raw = variables.map((_, index) => edits[index] ?? (patient.raw ?? patient.cleaned)[index]);
  const stay = attachRawRecord(toRecord(cleaned, layout), toRecord(raw, layout));
  const record = prediction && hour !== undefined ? extractWindow(stay, hour, layout.hours) : stay;
  const batch = { layout, records: [record] };
  const recordId = Object.keys(edits).length === 0 && !prediction ? patient.id : undefined;
  return Array.fromAsync(scope.modelNames, async (model): Promise<ModelScore> => {
    const { predictor, unrepaired, detail } = await scope.getModel(model);
    if (!predictor)
      return {
        model,
        score: recordId === undefined ? undefined : await findRecordedScore(scope, model, recordId),
        reason: detail,
      };
    try {
      return {
        model,
        score: await predictRecord(predictor, batch),
        unrepaired: unrepaired && (await predictRecord(unrepaired, batch)),
      };
    } catch (error) {
      return { model, reason: getErrorMessage(error) };
    }
  });
}
