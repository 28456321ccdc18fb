// Streams a case set through a Predictor, and keeps only counts and sums.

import { flatRollup, sum } from 'd3-array';
import { getPriorities, type Predictions, type Predictor } from '../learners/predictor.ts';
import type { ExecutionContext } from '../storage/execution-context.ts';
import type { TableRow } from '../storage/tables.ts';
import type { CaseFamily, CaseSet, NotTested } from './case-set.ts';
import { labelEpisode } from './episode-bands.ts';
import { type CaseGroup, countCases, generateCaseBatches, selectCasesForPredictor } from './generate.ts';
import { selectHeadlineSuites } from './headline.ts';
import type { baseRecordResultsTable, curvesTable, responseColumns, responsivenessTable } from './tables.ts';

type NonNullableRow<Row> = { -readonly [Name in keyof Row]: NonNullable<Row[Name]> };
export type BaseRecordResult = NonNullableRow<TableRow<typeof baseRecordResultsTable>>;

export interface CaseScores {
  readonly baseRecordResults: BaseRecordResult[];
  readonly curves: TableRow<typeof curvesTable>[];
  readonly notTested: readonly NotTested[];
}

/** A score rises or falls when it differs from its control's by more than this fraction. */
const MIN_RELATIVE_CHANGE = 0.01;
/** The relative change in a score that single-precision rounding alone can cause. */
const ROUNDING_TOLERANCE = 1e-6;

/** A model's output for one case or control. */
export interface CaseResponse {
  readonly score: number;
  readonly risk: number;
  readonly priority: number;
  readonly alerts: boolean;
}

export const getCaseResponse = (
  predictions: Predictions,
  index: number,
  threshold: number,
): CaseResponse => ({
  score: predictions.score[index],
  risk: predictions.risk[index],
  priority: getPriorities(predictions)[index],
  alerts: getPriorities(predictions)[index] >= threshold,
});

/** Accumulates the response at one point of a curve or path, over base records. */
export class ResponseAccumulator {
  baseRecordCount = 0;
  private riskSum = 0;
  private prioritySum = 0;
  private controlRiskSum = 0;
  private alertedCount = 0;
  private caughtCount = 0;

  addCase(response: CaseResponse, control: CaseResponse): void {
    this.baseRecordCount++;
    this.riskSum += response.risk;
    this.prioritySum += response.priority;
    this.controlRiskSum += control.risk;
    this.alertedCount += Number(response.alerts);
    this.caughtCount += Number(response.alerts && !control.alerts);
  }

  getMeans(): Record<keyof typeof responseColumns, number> {
    const { baseRecordCount } = this;
    return {
      seeds: baseRecordCount,
      mean_risk: this.riskSum / baseRecordCount,
      mean_priority: this.prioritySum / baseRecordCount,
      control_risk: this.controlRiskSum / baseRecordCount,
      alerted: this.alertedCount / baseRecordCount,
      caught: this.caughtCount / baseRecordCount,
    };
  }
}

/** Aggregates a group's results by zone. `responses` holds the control's, then each case's. */
function aggregateGroup(
  { family, baseRecord, testSet, specIndices }: CaseGroup,
  responses: readonly CaseResponse[],
  isHeadlineSuite: boolean,
): BaseRecordResult[] {
  const rowsByZone = new Map<string, BaseRecordResult>();
  const [{ score: controlScore, risk: controlRisk, alerts: controlAlerts }] = responses;
  specIndices.forEach((specIndex, caseIndex) => {
    const { zone, critical, advisory, episode, expected, offsetTowardNormal } = family.caseSpecs[specIndex];
    const row = rowsByZone.get(zone) ?? {
      record: baseRecord.id,
      test_set: testSet,
      suite: family.suite,
      attribute: family.name,
      zone,
      ...labelEpisode(episode),
      counted: !advisory,
      headline: isHeadlineSuite && !advisory,
      critical,
      cases: 0,
      alerted: 0,
      controls_alerted: 0,
      caught: 0,
      mean_risk: 0,
      control_risk: controlRisk,
      rises: 0,
      falls: 0,
      steps: 0,
      wrong_way_steps: 0,
      labelled: 0,
      correct: 0,
    };
    rowsByZone.set(zone, row);
    const { score, risk, alerts } = responses[caseIndex + 1];
    const minChange = MIN_RELATIVE_CHANGE * Math.abs(controlScore);
    row.cases++;
    row.alerted += Number(alerts);
    row.controls_alerted += Number(controlAlerts);
    row.caught += Number(alerts && !controlAlerts);
    row.mean_risk += (risk - row.mean_risk) / row.cases;
    row.rises += Number(score > controlScore + minChange);
    row.falls += Number(score < controlScore - minChange);
    row.labelled += Number(expected !== null);
    row.correct += Number(expected === alerts);
    if (offsetTowardNormal && family.caseSpecs[specIndex + offsetTowardNormal]) {
      const adjacentScore = responses[caseIndex + offsetTowardNormal + 1].score;
      row.steps++;
      row.wrong_way_steps += Number(score < adjacentScore - ROUNDING_TOLERANCE * Math.abs(adjacentScore));
    }
  });
  return [...rowsByZone.values()];
}

function createCurveRows(
  family: CaseFamily,
  accumulators: readonly ResponseAccumulator[],
): CaseScores['curves'] {
  return family.caseSpecs.flatMap(({ zone, critical, ramp, coordinates }, specIndex) => {
    if (!coordinates) return [];
    const [x, y = null, z = null] = coordinates;
    const shape = ramp?.shape ?? 'sustained';
    return {
      suite: family.suite,
      attribute: family.name,
      zone,
      critical,
      shape,
      x,
      y,
      z,
      ...accumulators[specIndex].getMeans(),
    };
  });
}

/** Scores a model on each case and control of the families that it reads. */
export async function scoreCases(
  caseSet: CaseSet,
  predictor: Predictor,
  { reportProgress }: ExecutionContext = {},
): Promise<CaseScores> {
  const selectedCases = selectCasesForPredictor(caseSet, predictor);
  const { threshold } = predictor;
  const headlineSuites = selectHeadlineSuites(selectedCases);
  const accumulatorsByFamily = new Map(
    selectedCases.families.map((family) => [family, family.caseSpecs.map(() => new ResponseAccumulator())]),
  );
  const baseRecordResults: BaseRecordResult[] = [];
  const caseCount = countCases(selectedCases);
  let scoredCount = 0;
  let responses: CaseResponse[] = [];
  for (const batch of generateCaseBatches(selectedCases)) {
    const predictions = await predictor.predict(batch);
    batch.cases.forEach(({ group, specIndex }, index) => {
      const response = getCaseResponse(predictions, index, threshold);
      // A NaN would otherwise count as a missed case.
      if (Number.isNaN(response.score + response.risk))
        throw new Error(
          'The model gave no score for a test case: `predict` returned NaN as its score or risk.',
        );
      if (specIndex < 0) responses = [];
      responses.push(response);
      if (specIndex >= 0) accumulatorsByFamily.get(group.family)?.[specIndex].addCase(response, responses[0]);
      if (specIndex === group.specIndices.at(-1))
        baseRecordResults.push(...aggregateGroup(group, responses, headlineSuites.has(group.family.suite)));
    });
    scoredCount += batch.cases.length;
    reportProgress?.(scoredCount / caseCount);
  }
  const curves = [...accumulatorsByFamily].flatMap(([family, accumulators]) =>
    createCurveRows(family, accumulators),
  );
  return { baseRecordResults, curves, notTested: selectedCases.notTested };
}

/** Sums one instance's results over the base records of each test set. */
export function aggregateByTestSet(
  baseRecordResults: readonly BaseRecordResult[],
): TableRow<typeof responsivenessTable>[] {
  const aggregateRows = (rows: BaseRecordResult[]): TableRow<typeof responsivenessTable> => {
    const { test_set, suite, attribute, zone, critical } = rows[0];
    const sumColumn = (column: 'cases' | 'alerted' | 'controls_alerted' | 'caught'): number =>
      sum(rows, (row) => row[column]);
    return {
      test_set,
      suite,
      attribute,
      zone,
      critical,
      cases: sumColumn('cases'),
      alerted: sumColumn('alerted'),
      controls_alerted: sumColumn('controls_alerted'),
      caught: sumColumn('caught'),
      mean_risk: sum(rows, (row) => row.mean_risk * row.cases) / sumColumn('cases'),
    };
  };
  const getGroupKey = ({ test_set, suite, attribute, zone }: BaseRecordResult): string =>
    JSON.stringify([test_set, suite, attribute, zone]);
  return flatRollup(baseRecordResults, aggregateRows, getGroupKey).map(([, row]) => row);
}
