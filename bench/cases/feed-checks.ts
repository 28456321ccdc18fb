// The false alarms and the power of a re-audit's feed checks, in simulation. There is no peer.
import { range } from 'd3-array';
import { detectRelationChanges } from '../../lib/audits/feed/relation.ts';
import { getYearlyAlarmRate } from '../../lib/statistics/alarm-budget.ts';
import { countAlarmYears, measureDetection, plantedFaults, simulateFeed } from '../feed-simulation.ts';
import { type Comparison, measureMinSeconds } from '../harness.ts';

const FALSE_ALARM_RATE = getYearlyAlarmRate(0.1, 'feed');
const RUN_COUNT = 40;

async function runSimulation(job: string, describeResult: () => string): Promise<Comparison> {
  let note = '';
  const seconds = await measureMinSeconds(1, () => {
    note = describeResult();
  });
  return { job, seconds, peer: 'none', peerSeconds: Number.NaN, note };
}

export default async function* (): AsyncIterable<Comparison> {
  for (const [yearCount, amplitude] of [
    [200, 0.15],
    [50, 0.3],
  ])
    yield runSimulation(
      `${yearCount} stable years, seasonal amplitude ${amplitude} SD`,
      () => `${countAlarmYears(yearCount, FALSE_ALARM_RATE, { amplitude })} years with an alarm`,
    );
  yield runSimulation('50 stable series of 15 months, relation of inputs and score', () => {
    const alarmSeeds = range(50).filter((seed) => {
      const feed = simulateFeed({ seed, dayCount: 456 });
      return detectRelationChanges(feed, feed.scores, { falseAlarmRate: FALSE_ALARM_RATE / 4 }).length > 0;
    });
    return `${alarmSeeds.length} series with an alarm`;
  });
  for (const [name, fault] of Object.entries(plantedFaults))
    yield runSimulation(`${RUN_COUNT} runs: ${name}`, () => {
      const { caught, rightKind, otherAlarms } = measureDetection(fault, RUN_COUNT, FALSE_ALARM_RATE);
      return `${caught} caught, ${rightKind} of the right kind, ${otherAlarms} other alarms`;
    });
}
