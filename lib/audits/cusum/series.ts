// Which patients the chart monitors, and how its data pass from one audit to the next.
import { max } from 'd3-array';
import type { LogColumns } from '../../data-sources/tabular/log-columns.ts';
import type { WeeklyBin } from './batches.ts';

export type Population = 'all' | 'withheld' | 'untreated' | 'unalerted';

/** A random holdout is preferred to logged actions, which can depend on what the score omits. */
export function selectPopulation(log?: Partial<LogColumns>): Population {
  if (!log) return 'all';
  if (log.shown ?? log.withheld) return 'withheld';
  return log.acted ? 'untreated' : 'unalerted';
}

/** Whether a record with these log entries belongs to `population`, whose outcomes no alert can have changed. */
export function isInPopulation(
  population: Population,
  { alert, shown, acted }: Record<'alert' | 'shown' | 'acted', number>,
): boolean {
  if (population === 'withheld') return !(alert && shown);
  return population === 'untreated' ? !acted : population === 'all' || !alert;
}

/** `window` is an audit's own window, which becomes the reference if that audit is named as the baseline. */
export type Period = 'window' | 'reference' | 'monitored';

export type StoredBin = WeeklyBin & { readonly period: Period };

/**
 * Returns the chart's data. It continues the chart of `previousBins` or, without one, starts from the window of
 * `baselineBins`. If neither has bins, `windowBins` become the reference. A stored week is never recomputed, so
 * that an update of the model is dated at the update.
 */
export function continueSeries(
  windowBins: readonly WeeklyBin[],
  previousBins: readonly StoredBin[],
  baselineBins: readonly StoredBin[],
): Record<Period, readonly WeeklyBin[]> {
  const filterPeriod = (bins: readonly StoredBin[], name: Period): WeeklyBin[] =>
    bins.filter(({ period }) => period === name);
  const reference =
    [filterPeriod(previousBins, 'reference'), filterPeriod(baselineBins, 'window')].find(
      (bins) => bins.length > 0,
    ) ?? windowBins;
  const storedBins = filterPeriod(previousBins, 'monitored');
  const lastWeek = max([...reference, ...storedBins], ({ week }) => week) ?? Number.POSITIVE_INFINITY;
  const monitored = [...storedBins, ...windowBins.filter(({ week }) => week > lastWeek)];
  return { window: windowBins, reference, monitored };
}
