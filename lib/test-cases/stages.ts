// T, N and stage groups follow from size and nodes. Registries name those columns in many ways, so they are
// recognised by their categories: "T2", "N1", "IIB".
import { least } from 'd3-array';
import { stageGroups } from '../cohort/cancer-stage.ts';
import type { PatientRecord, RecordSchema } from '../cohort/records.ts';
import type { RecordAccessor } from './record-accessor.ts';
import type { SuiteContext } from './suites/suite.ts';
import { findZone, loadZones } from './zones.ts';

export interface StageFeature {
  readonly kind: 'T' | 'N' | 'group';
  readonly index: number;
  /** Each category's rank, such as 2 for T2 and 22 for IIB; NaN for an unordered category such as "unknown". */
  readonly ranks: readonly number[];
}

function parseStageGroupRank(label: string): number {
  const [, numeral, letter = ''] = /^(?:stage )?(0|IV|I{1,3})([ABC])?(?![a-z])/i.exec(label.trim()) ?? [];
  if (!numeral) return Number.NaN;
  const stage = ['0', 'I', 'II', 'III', 'IV'].indexOf(numeral.toUpperCase());
  return 10 * stage + ['', 'A', 'B', 'C'].indexOf(letter.toUpperCase());
}

export function findStageFeatures({ staticFeatures }: RecordSchema): StageFeature[] {
  return staticFeatures.flatMap(({ name, categories = [] }, index) => {
    const parseRanks = (pattern: RegExp): number[] =>
      categories.map(({ label }) => Number(pattern.exec(label)?.[1]));
    const candidates: StageFeature[] = [
      { kind: 'T', index, ranks: parseRanks(/^\s*[cp]?T([0-4])(?!\d)/) },
      { kind: 'N', index, ranks: parseRanks(/^\s*[cp]?N([0-3])(?!\d)/) },
      {
        kind: 'group',
        index,
        ranks: /stage/i.test(name) ? categories.map(({ label }) => parseStageGroupRank(label)) : [],
      },
    ];
    return candidates.find(({ ranks }) => ranks.filter(Number.isFinite).length > 1) ?? [];
  });
}

const METASTATIC_RANK = parseStageGroupRank('IV');

/** Returns a function that updates, in place, the stage features of a record whose tumour size or nodes changed. */
export function createStageUpdater(
  accessor: RecordAccessor,
  site: SuiteContext['site'],
): (record: PatientRecord, changed: { size: boolean; nodes: boolean }) => void {
  const stageFeatures = findStageFeatures(accessor.layout);
  if (stageFeatures.length === 0) return () => undefined;
  // Staging uses the built-in TNM limits, because a study's zones may have other names and limits.
  const zones = loadZones({ site });
  const groupRanks = stageGroups[site].map((row) => row.split(' ').map(parseStageGroupRank));

  return (record, changed) => {
    const getRecordedRank = (kind: StageFeature['kind']): number => {
      const stage = stageFeatures.find((candidate) => candidate.kind === kind);
      return stage?.ranks[record.staticFeatures[stage.index]] ?? Number.NaN;
    };
    const getMeasuredRank = (name: string): number => {
      const [attribute, value] = [zones.get(name), accessor.readSeries(record, name).values.at(-1)];
      return attribute && value !== undefined
        ? Number(/^[TN](\d)/.exec(findZone(attribute, value).name)?.[1])
        : NaN;
    };
    const getRank = (kind: 'T' | 'N', attribute: string, isChanged: boolean): number =>
      isChanged || Number.isNaN(getRecordedRank(kind)) ? getMeasuredRank(attribute) : getRecordedRank(kind);

    // A breast tumour is T4 by invasion, whatever its size.
    const isInvasive = site === 'breast' && getRecordedRank('T') === 4;
    const tRank = getRank('T', 'tumour-size', changed.size && !isInvasive);
    const nRank = getRank('N', 'positive-nodes', changed.nodes);
    const groupRank =
      getRecordedRank('group') >= METASTATIC_RANK ? Number.NaN : (groupRanks[nRank]?.[tRank] ?? Number.NaN);
    const targetRanks = {
      T: changed.size && !isInvasive ? tRank : Number.NaN,
      N: changed.nodes ? nRank : Number.NaN,
      group: groupRank,
    };
    for (const { kind, index, ranks } of stageFeatures) {
      if (Number.isNaN(targetRanks[kind])) continue;
      // The nearest category replaces one that the cohort lacks, such as N0 in a node-positive cohort.
      const nearestCategory = least(ranks.keys(), (categoryIndex) =>
        Math.abs(ranks[categoryIndex] - targetRanks[kind]),
      );
      record.staticFeatures[index] = nearestCategory ?? Number.NaN;
    }
  };
}
