// The false alarms and the power of a series of re-audits. Each peer is the naive monitor on the same patients.
import { range } from 'd3-array';
import type { Comparison } from '../harness.ts';
import { measureChart, simulateStableYear, type TreatmentScenario } from '../monitor-simulation.ts';

const YEAR_COUNT = 200;

const formatPercent = (fraction: number): string => `${(100 * fraction).toFixed(1)}%`;

function measureSeconds<Result>(callback: () => Result): [result: Result, seconds: number] {
  const startTime = performance.now();
  return [callback(), (performance.now() - startTime) / 1000];
}

export default async function* (): AsyncIterable<Comparison> {
  const [years, seconds] = measureSeconds(() => range(YEAR_COUNT).map(simulateStableYear));
  const formatYears = (...monitors: (keyof (typeof years)[0])[]): string =>
    formatPercent(years.filter((year) => monitors.some((monitor) => year[monitor])).length / YEAR_COUNT);
  yield {
    job: `${YEAR_COUNT} stable years of monthly audits`,
    seconds,
    peer: 'The point estimate of the change, in the same run',
    peerSeconds: seconds,
    note: `Years with any alarm: ${formatYears('feed', 'chart', 'change')} (feed ${formatYears('feed')}, chart ${formatYears('chart')}, change ${formatYears('change')}); peer ${formatYears('pointEstimate')}`,
  };
  const scenarios: Record<string, TreatmentScenario & { runCount: number }> = {
    'no change': { runCount: 1000 },
    'log odds up by 0.4': { shift: 0.4, runCount: 200 },
    'log odds up by 0.4, 90-day baseline': { shift: 0.4, baselineDays: 90, runCount: 60 },
    'log odds up by 0.25, near the stated detectable shift': {
      shift: 0.25,
      baselineDays: 730,
      runCount: 100,
    },
  };
  for (const [name, { runCount, ...scenario }] of Object.entries(scenarios)) {
    const [chart, chartSeconds] = measureSeconds(() => measureChart(runCount, scenario));
    const [peer, peerSeconds] = measureSeconds(() =>
      measureChart(Math.min(runCount, YEAR_COUNT), { ...scenario, population: 'all' }),
    );
    yield {
      job: `${runCount} years of the calibration chart under treatment, ${name}`,
      seconds: chartSeconds,
      peer: 'The same chart on all patients',
      peerSeconds,
      note: `Years with an alarm: ${formatPercent(chart.alarmFraction)}; peer ${formatPercent(peer.alarmFraction)}`,
    };
  }
}
