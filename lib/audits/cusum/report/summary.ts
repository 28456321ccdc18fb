// The shareable form of each chart, for summary.json, report.html and trend.html.
import { sum } from 'd3-array';
import { z } from 'zod';
import type { SummaryPart } from '../../../rendering/audit-report.ts';
import { formatOneDecimal } from '../../../rendering/format.ts';
import { type Results, type Row, readFromScopes } from '../../../rendering/results.ts';
import { filterRows } from '../../../rendering/section.ts';
import { MAX_SMALL_COUNT } from '../../../rendering/small-counts.ts';
import { calibrationAlarmFields, nullableNumber, scopeFields } from '../../../rendering/summary-fields.ts';
import { cusumChartsTable, cusumPointsTable } from '../tables.ts';

const chartSchema = z.strictObject({
  ...scopeFields,
  model: z.string(),
  population: z.enum(['all', 'withheld', 'untreated', 'unalerted']),
  alarm_week: z.string().nullable(),
  change_week: z.string().nullable(),
  detectable_shift: nullableNumber,
  reason: z.string().nullable(),
  points: z.array(z.strictObject({ week: z.string(), statistic: z.number(), limit: nullableNumber })),
});

export type ChartSummary = Omit<z.output<typeof chartSchema>, 'cohort' | 'variant'>;
type PointRow = Row<typeof cusumPointsTable>;

function hasLargeClasses(points: readonly PointRow[]): boolean {
  const eventCount = sum(points, ({ events }) => events);
  return Math.min(eventCount, sum(points, ({ records }) => records) - eventCount) > MAX_SMALL_COUNT;
}

/** Omits weeks, so that the step between two published points rests on no small count. */
function listPublishedPoints(points: readonly PointRow[]): ChartSummary['points'] {
  const roundValue = (value: number): number => Number(value.toFixed(1));
  let startIndex = 0;
  return points.flatMap(({ week, statistic, control_limit }, index) => {
    if (!hasLargeClasses(points.slice(startIndex, index + 1))) return [];
    startIndex = index + 1;
    const limit = Number.isNaN(control_limit) ? null : roundValue(control_limit);
    return [{ week, statistic: roundValue(statistic), limit }];
  });
}

export async function readCharts(results: Results): Promise<ChartSummary[]> {
  const points = await results.readTable(cusumPointsTable);
  return (await results.readTable(cusumChartsTable)).map((chart) => ({
    model: chart.model,
    population: chart.population as ChartSummary['population'],
    alarm_week: chart.alarm_week || null,
    change_week: chart.change_week || null,
    detectable_shift: Number(chart.detectable_shift.toFixed(2)) || null,
    reason: chart.reason || null,
    points: listPublishedPoints(filterRows(points, { model: chart.model })),
  }));
}

/** A ratio of observed to expected events within these bounds is described as a change in slope. */
const [MIN_LEVEL_RATIO, MAX_LEVEL_RATIO] = [0.9, 1.1];

export async function readAlarms(results: Results): Promise<{ model: string; week: string; text: string }[]> {
  const allPoints = await results.readTable(cusumPointsTable);
  const charts = await results.readTable(cusumChartsTable, 'alarm_week IS NOT NULL');
  return charts.map(({ model, population, change_week, alarm_week }) => {
    const points = filterRows(allPoints, { model }).filter(
      ({ week }) => week >= change_week && week <= alarm_week,
    );
    const ratio = sum(points, ({ events }) => events) / sum(points, ({ expected }) => expected);
    const size =
      ratio > MIN_LEVEL_RATIO && ratio < MAX_LEVEL_RATIO
        ? 'risk now rises differently with the score'
        : `there were ${formatOneDecimal(ratio)} times as many events as expected`;
    const sentences = [
      `The calibration of ${model} changed around the week of ${change_week}${hasLargeClasses(points) ? `: ${size}` : ''}.`,
      `Its chart crossed the limit in the week of ${alarm_week}.`,
      population === 'all' &&
        ratio < MAX_LEVEL_RATIO &&
        'The cohort has no `log`, so treatment prompted by alerts may be the cause.',
    ];
    return { model, week: change_week, text: sentences.filter(Boolean).join(' ') };
  });
}

export const cusumSummary: SummaryPart = {
  order: 510,
  fields: { ...calibrationAlarmFields, calibration_charts: z.array(chartSchema).optional() },
  async read(scopes) {
    const charts = await readFromScopes(scopes, readCharts);
    if (charts.length === 0) return {};
    return { calibration_alarms: await readFromScopes(scopes, readAlarms), calibration_charts: charts };
  },
};
