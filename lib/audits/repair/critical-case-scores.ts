// Stores several models' scores on the same critical cases, so that any threshold can be applied afterwards.
import { mean } from 'd3-array';
import {
  getPriorities,
  getRankingScores,
  type Predictions,
  type Predictor,
} from '../../learners/predictor.ts';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import type { CaseFamily, CaseSet } from '../../test-cases/case-set.ts';
import { countCases, generateCaseBatches } from '../../test-cases/generate.ts';

/** The values to which a threshold is applied: the model's own, or its ranking score, which has fewer ties. */
export interface AlertScores {
  readonly priority: ArrayLike<number>;
  readonly rank: ArrayLike<number>;
}

/** A guard's alerts have a higher `rank` than any model score. */
export const getAlertScores = (predictions: Predictions): AlertScores => ({
  priority: getPriorities(predictions),
  rank: getRankingScores(predictions).map((value, rowIndex) =>
    predictions.guard?.[rowIndex] ? Number.POSITIVE_INFINITY : value,
  ),
});

/** One base record's critical cases in one zone. `controlIndex` and `caseIndices` index the alert scores. */
export interface ZoneCaseGroup {
  readonly baseRecordIndex: number;
  /** Present only for a real episode. */
  readonly donorIndex?: number;
  readonly zoneIndex: number;
  readonly controlIndex: number;
  readonly caseIndices: number[];
}

export interface CriticalCaseScores {
  /** The family of each critical zone. */
  readonly zoneFamilies: readonly CaseFamily[];
  readonly baseRecordCount: number;
  readonly donorCount: number;
  readonly caseGroups: readonly ZoneCaseGroup[];
  /** For each model. */
  readonly alertScores: readonly AlertScores[];
}

export async function scoreCriticalCases(
  caseSet: CaseSet,
  predictors: readonly Predictor[],
  { reportProgress }: ExecutionContext,
): Promise<CriticalCaseScores> {
  const caseCount = countCases(caseSet);
  const alertScores = predictors.map(() => ({
    priority: new Float64Array(caseCount),
    rank: new Float64Array(caseCount),
  }));
  const [zoneIndices, baseRecordIndices] = [new Map<string, number>(), new Map<string, number>()];
  const donorIndices = new Map<string, number>();
  const [zoneFamilies, caseGroups]: [CaseFamily[], ZoneCaseGroup[]] = [[], []];
  let [caseIndex, controlIndex, currentGroups] = [0, 0, new Map<string, ZoneCaseGroup>()];
  for (const batch of generateCaseBatches(caseSet)) {
    for (const [modelIndex, predictor] of predictors.entries()) {
      const { priority, rank } = getAlertScores(await predictor.predict(batch));
      alertScores[modelIndex].priority.set(priority, caseIndex);
      alertScores[modelIndex].rank.set(rank, caseIndex);
      reportProgress?.(caseIndex / caseCount);
    }
    for (const {
      group: { family, baseRecord },
      specIndex,
    } of batch.cases) {
      if (specIndex < 0) [controlIndex, currentGroups] = [caseIndex, new Map()];
      else if (family.caseSpecs[specIndex].critical && !family.caseSpecs[specIndex].advisory) {
        const { episode, zone } = family.caseSpecs[specIndex];
        // As in `getStratumKey`, an attribute's real episodes weigh as one zone.
        const key = episode ? family.id : `${family.id} ${zone}`;
        const caseGroup = currentGroups.getOrInsertComputed(key, () => {
          const newGroup = {
            baseRecordIndex: baseRecordIndices.getOrInsert(baseRecord.id, baseRecordIndices.size),
            donorIndex: episode && donorIndices.getOrInsert(episode.donor, donorIndices.size),
            zoneIndex: zoneIndices.getOrInsertComputed(key, () => zoneFamilies.push(family) - 1),
            controlIndex,
            caseIndices: [],
          };
          caseGroups.push(newGroup);
          return newGroup;
        });
        caseGroup.caseIndices.push(caseIndex);
      }
      caseIndex++;
    }
  }
  return {
    zoneFamilies,
    baseRecordCount: baseRecordIndices.size,
    donorCount: donorIndices.size,
    caseGroups,
    alertScores,
  };
}

/** Whether the score at `caseIndex` alerts. */
export type AlertPredicate = (caseIndex: number) => boolean;

export const caseMetrics = {
  'critical-caught': (isAlert: AlertPredicate, { controlIndex, caseIndices }: ZoneCaseGroup): number =>
    isAlert(controlIndex) ? 0 : caseIndices.filter(isAlert).length / caseIndices.length,
  'controls-alerted': (isAlert: AlertPredicate, { controlIndex }: ZoneCaseGroup): number =>
    Number(isAlert(controlIndex)),
};

/** Averages `fractions` within each zone and then over zones. A group's weight is the product of its base record's and its donor's counts. */
export function averageOverZones(
  caseGroups: readonly ZoneCaseGroup[],
  fractions: readonly number[],
  baseRecordCounts?: Uint8Array,
  donorCounts?: Uint8Array,
): number {
  const [sums, weights]: number[][] = [[], []];
  caseGroups.forEach(({ baseRecordIndex, donorIndex, zoneIndex }, index) => {
    const count =
      (baseRecordCounts?.[baseRecordIndex] ?? 1) *
      (donorCounts && donorIndex !== undefined ? donorCounts[donorIndex] : 1);
    sums[zoneIndex] = (sums[zoneIndex] ?? 0) + count * fractions[index];
    weights[zoneIndex] = (weights[zoneIndex] ?? 0) + count;
  });
  return mean(sums, (sum, zoneIndex) => sum / weights[zoneIndex]) ?? Number.NaN;
}
