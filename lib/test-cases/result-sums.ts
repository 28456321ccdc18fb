// Sums the results of test cases by cell, for any weights of the base records and the donors.
import { generateResampleCounts } from '../statistics/bootstrap.ts';
import type { BaseRecordResult } from './score.ts';

const RESAMPLE_COUNT = 1000;
export const CONFIDENCE = 0.95;

/** The quantities that are summed for each cell, in this order. */
const getSummands = (row: BaseRecordResult): number[] => [
  row.cases,
  row.caught,
  row.alerted,
  row.controls_alerted,
  (row.mean_risk - row.control_risk) * row.cases,
  row.rises,
  row.falls,
  row.labelled,
  row.correct,
  row.steps,
  row.wrong_way_steps,
];
export const SUMMAND_COUNT = 11;

/** One zone of one family, with the indices of its base records and donors. */
export interface Cell
  extends Pick<BaseRecordResult, 'suite' | 'attribute' | 'zone' | 'critical' | 'counted' | 'headline'> {
  readonly stratum: string;
  readonly baseRecords: Set<number>;
  readonly donors: Set<number>;
}

/**
 * Identifies the units that have equal weights in a metric: a zone of synthetic cases, or an attribute of real
 * episodes, whose zones then weigh as much as they have donors.
 */
export const getStratumKey = ({ suite, attribute, zone, donor }: BaseRecordResult): string =>
  JSON.stringify(donor ? [suite, attribute] : [suite, attribute, zone]);

/** The summands of one base record in one cell, with one donor or none (−1). */
interface SummandEntry {
  readonly baseRecordIndex: number;
  readonly donorIndex: number;
  readonly cellIndex: number;
  readonly values: Float64Array;
}

interface PackedEntries extends Pick<SummandEntry, 'baseRecordIndex' | 'donorIndex'> {
  readonly sumIndices: Int32Array;
  readonly summands: Float64Array;
}

/** Numbers `ids` in sorted order, so that two models' resamples are paired. */
const indexIds = (ids: readonly string[]): Map<string, number> =>
  new Map([...new Set(ids)].sort().map((id, index) => [id, index]));

/** Sums the results for each trial (an instance on a test set), and for each base record over the instances. */
export class ResultSums {
  readonly cells: Cell[] = [];
  readonly trialSums: Float64Array[];
  private readonly baseRecordCount: number;
  private readonly donorCount: number;
  private readonly entries: SummandEntry[];

  constructor(instances: readonly (readonly BaseRecordResult[])[]) {
    const baseRecordIndices = indexIds(instances.flat().map(({ record }) => record));
    const donorIndices = indexIds(instances.flat().flatMap(({ donor }) => donor || []));
    const cellIndices = new Map<string, number>();
    const entries = instances.flatMap((rows, instanceIndex) =>
      rows.map((row) => {
        const baseRecordIndex = baseRecordIndices.get(row.record) as number;
        const donorIndex = donorIndices.get(row.donor) ?? -1;
        const cellKey = JSON.stringify([row.suite, row.attribute, row.zone, row.counted]);
        const cellIndex = cellIndices.getOrInsert(cellKey, cellIndices.size);
        this.cells[cellIndex] ??= {
          ...row,
          stratum: getStratumKey(row),
          baseRecords: new Set(),
          donors: new Set(),
        };
        this.cells[cellIndex].baseRecords.add(baseRecordIndex);
        if (donorIndex >= 0) this.cells[cellIndex].donors.add(donorIndex);
        const trial = `${instanceIndex} ${row.test_set}`;
        return { baseRecordIndex, donorIndex, cellIndex, trial, values: Float64Array.from(getSummands(row)) };
      }),
    );
    this.baseRecordCount = baseRecordIndices.size;
    this.donorCount = donorIndices.size;
    const entriesByTrial = Map.groupBy(entries, ({ trial }) => trial);
    this.trialSums = Array.from(entriesByTrial.values(), (trialEntries) => this.computeSums(trialEntries));
    const entriesOverInstances = Map.groupBy(
      entries,
      ({ baseRecordIndex, donorIndex, cellIndex }) =>
        (cellIndex * this.baseRecordCount + baseRecordIndex) * (this.donorCount + 1) + donorIndex + 1,
    );
    this.entries = Array.from(entriesOverInstances.values(), (instanceEntries) => ({
      ...instanceEntries[0],
      values: instanceEntries[0].values.map((_, index) =>
        instanceEntries.reduce((total, { values }) => total + values[index], 0),
      ),
    }));
  }

  /** Returns each cell's summands in turn. */
  computeSums(entries = this.entries): Float64Array {
    const sums = new Float64Array(this.cells.length * SUMMAND_COUNT);
    for (const { cellIndex, values } of entries)
      for (let index = 0; index < SUMMAND_COUNT; index++)
        sums[cellIndex * SUMMAND_COUNT + index] += values[index];
    return sums;
  }

  /** Packs the non-zero summands of each pair of a base record and a donor, with their indices in the sums. */
  private packEntries(): PackedEntries[] {
    const entriesByPair = Map.groupBy(
      this.entries,
      ({ baseRecordIndex, donorIndex }) => baseRecordIndex * (this.donorCount + 1) + donorIndex + 1,
    );
    return Array.from(entriesByPair.values(), (pairEntries) => {
      const [sumIndices, summands]: number[][] = [[], []];
      for (const { cellIndex, values } of pairEntries)
        for (let index = 0; index < SUMMAND_COUNT; index++) {
          if (values[index] === 0) continue;
          sumIndices.push(cellIndex * SUMMAND_COUNT + index);
          summands.push(values[index]);
        }
      const { baseRecordIndex, donorIndex } = pairEntries[0];
      return {
        baseRecordIndex,
        donorIndex,
        sumIndices: Int32Array.from(sumIndices),
        summands: Float64Array.from(summands),
      };
    });
  }

  /** Resamples the base records and the donors independently (Owen's pigeonhole bootstrap), and returns the sums. */
  resampleSums(seed: number): Float64Array[] {
    const generateCounts = (clusterCount: number, streamName: string): Generator<Uint8Array> =>
      generateResampleCounts(clusterCount, {
        resamples: RESAMPLE_COUNT,
        confidence: CONFIDENCE,
        seed: [seed, streamName],
      });
    const donorCounts = generateCounts(this.donorCount, 'donors');
    const packedEntries = this.packEntries();
    return Array.from(generateCounts(this.baseRecordCount, 'responsiveness'), (baseRecordCounts) => {
      const counts: Uint8Array = donorCounts.next().value;
      const sums = new Float64Array(this.cells.length * SUMMAND_COUNT);
      for (const { baseRecordIndex, donorIndex, sumIndices, summands } of packedEntries) {
        const weight = baseRecordCounts[baseRecordIndex] * (donorIndex < 0 ? 1 : counts[donorIndex]);
        for (let index = 0; weight > 0 && index < summands.length; index++)
          sums[sumIndices[index]] += weight * summands[index];
      }
      return sums;
    });
  }
}
