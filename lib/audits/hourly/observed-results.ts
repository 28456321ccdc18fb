// Converts real episodes to the responsiveness audit's result format, so that its metrics and policies apply to them.

import { groups, mean } from 'd3-array';
import type { Cohort } from '../../cohort/cohort.ts';
import { labelEpisode } from '../../test-cases/episode-bands.ts';
import type { BaseRecordResult } from '../../test-cases/score.ts';
import { type MetricRow, summarizeResponsiveness } from '../../test-cases/summary.ts';
import { hasAlert, isCaught, isMatched, type ZoneEpisodes } from './episodes.ts';

/** Zones are weighted equally, so a zone with fewer stays than this would dominate the variance of a pooled metric. */
const MIN_STAY_COUNT = 20;

/** Each stay corresponds to a base record, and its matched episodes to test cases. */
export function buildStayResults({ ids }: Cohort, zones: readonly ZoneEpisodes[]): BaseRecordResult[] {
  const frequentZones = zones.filter(
    ({ episodes }) => new Set(episodes.filter(isMatched).map(({ row }) => row)).size >= MIN_STAY_COUNT,
  );
  return (frequentZones.length > 0 ? frequentZones : zones).flatMap(({ attribute, zone, episodes }) =>
    groups(episodes.filter(isMatched), ({ row }) => row).map(([row, stayEpisodes]) => {
      // In a gap of the log there is no score, and so no change in risk.
      const scoredEpisodes = stayEpisodes.filter(
        ({ response, control }) => !Number.isNaN(response.peak + control.peak),
      );
      return {
        record: ids[row],
        test_set: 1,
        suite: 'observed',
        attribute,
        zone,
        ...labelEpisode(),
        counted: true,
        headline: true,
        critical: true,
        cases: stayEpisodes.length,
        alerted: stayEpisodes.filter(({ response }) => hasAlert(response)).length,
        controls_alerted: stayEpisodes.filter(({ control }) => hasAlert(control)).length,
        caught: stayEpisodes.filter(isCaught).length,
        mean_risk: mean(scoredEpisodes, ({ response }) => response.peak) ?? 0,
        control_risk: mean(scoredEpisodes, ({ control }) => control.peak) ?? 0,
        rises: scoredEpisodes.filter(({ response, control }) => response.peak > control.peak).length,
        falls: scoredEpisodes.filter(({ response, control }) => response.peak < control.peak).length,
        steps: 0,
        wrong_way_steps: 0,
        labelled: 0,
        correct: 0,
      };
    }),
  );
}

const NO_EPISODES = [
  {
    suite: 'observed',
    attribute: 'all',
    reason: 'No stay has both a critical episode and a normal stretch.',
  },
];

/** Returns the metric rows of suite `observed` and, if `isHeadline`, of suite `all`. */
export const computeObservedMetrics = (
  instances: readonly (readonly BaseRecordResult[])[],
  seed: number,
  isHeadline: boolean,
): MetricRow[] =>
  summarizeResponsiveness(instances, NO_EPISODES, seed).filter(
    ({ suite, metric }) => (isHeadline || suite !== 'all') && metric !== 'attributes-not-tested',
  );
