// Calibration curves, for audited models and for models retrained in a simulation.
import * as Plot from '@observablehq/plot';
import { max, sum } from 'd3-array';
import { createLinePanel, createPercentAxis } from '../../rendering/charts.ts';
import type { Panel } from '../../rendering/figure.ts';
import { REFERENCE_STYLE, type SeriesStyle } from '../../rendering/palette.ts';
import { mergeSmallBins } from '../../rendering/small-counts.ts';
import type { PatientCounts } from '../patient-counts.ts';

export interface CalibrationPoint {
  readonly predicted: number;
  readonly observed: number;
}

/** Merges adjacent `bins` of a calibration curve until none has a small count. `observed` is a weighted event rate. */
export const mergeCalibrationBins = (
  bins: readonly ({
    records: number;
    events: number;
    predicted: number;
    observed?: number;
  } & Partial<PatientCounts>)[],
): CalibrationPoint[] =>
  mergeSmallBins(bins, (bin) => [
    bin.events,
    bin.records - bin.events,
    bin.event_patients ?? 0,
    bin.non_event_patients ?? 0,
  ]).map((binGroup) => {
    const records = sum(binGroup, (bin) => bin.records);
    return {
      predicted: sum(binGroup, (bin) => bin.predicted * bin.records) / records,
      observed:
        sum(binGroup, (bin) => (bin.observed ?? bin.events / bin.records) * bin.records || 0) / records,
    };
  });

/** `figurePoints` holds the points of all panels in the figure, which use the same scale. */
export function createCalibrationPanel(
  title: string,
  curves: readonly (SeriesStyle & { bins: readonly CalibrationPoint[] })[],
  figurePoints: readonly CalibrationPoint[],
): Panel {
  const axisMax = Math.min(
    1,
    1.1 * (max(figurePoints, ({ predicted, observed }) => Math.max(predicted, observed)) ?? 1),
  );
  return createLinePanel({
    title,
    x: createPercentAxis('Predicted risk', { domain: [0, axisMax], nice: true }),
    y: createPercentAxis('Observed rate', { domain: [0, axisMax] }),
    backgroundMarks: Plot.line(
      [
        [0, 0],
        [axisMax, axisMax],
      ],
      { stroke: REFERENCE_STYLE.color, strokeWidth: 0.75 },
    ),
    lines: curves.map(({ bins, ...style }) => ({
      ...style,
      showDots: true,
      points: bins.map((bin) => ({ x: bin.predicted, value: bin.observed })),
    })),
  });
}
