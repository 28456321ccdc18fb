// Labels, axes and chart shading for clinical zones.
import * as Plot from '@observablehq/plot';
import type { Axis } from '../../rendering/charts.ts';
import type { LegendEntry } from '../../rendering/figure.ts';
import { appendUnit, formatHeading, formatMeasurement, formatName } from '../../rendering/format.ts';
import { ZONE_COLORS } from '../../rendering/palette.ts';
import type { Results, Row } from '../../rendering/results.ts';
import { filterRows } from '../../rendering/section.ts';
import { zoneSupportTable } from '../tables.ts';

/** A family of cases, or one of its zones, as the responsiveness tables name it. */
export interface ZoneRef {
  readonly attribute: string;
  readonly zone: string;
}

export const ZONE_LEGEND: LegendEntry[] = [
  { label: 'critical zone', color: ZONE_COLORS.critical, shape: 'area' },
  { label: 'normal zone', color: ZONE_COLORS.normal, shape: 'area' },
];

export class ZoneIndex {
  readonly rows: readonly Row<typeof zoneSupportTable>[];

  private constructor(rows: readonly Row<typeof zoneSupportTable>[]) {
    this.rows = rows;
  }

  static async read(results: Results): Promise<ZoneIndex> {
    return new ZoneIndex((await results.readTable(zoneSupportTable)).toSorted((a, b) => a.low - b.low));
  }

  /** Lists the zones of `attribute` in ascending order. */
  listZones(attribute: string): Row<typeof zoneSupportTable>[] {
    return filterRows(this.rows, { attribute });
  }

  createAxis(attribute: string): Axis {
    return { label: appendUnit(formatHeading(attribute), this.listZones(attribute)[0]?.unit) };
  }

  /** Formats a zone's range, such as "90 mmHg or below". Returns undefined for a condition or several attributes. */
  formatRange({ attribute, zone }: ZoneRef): string | undefined {
    const zones = this.listZones(attribute);
    const index = zones.findIndex((row) => row.zone === zone);
    if (index < 0) return undefined;
    const { low, high, unit } = zones[index];
    const formatWithUnit = (value: number): string =>
      `${formatMeasurement(value)}${/^$|^[%/]/.test(unit) ? '' : ' '}${unit}`;
    if (low === high) return formatWithUnit(low);
    if (index === 0) return `${formatWithUnit(high)} or below`;
    return index === zones.length - 1
      ? `${formatWithUnit(low)} or above`
      : `${formatMeasurement(low)} to ${formatWithUnit(high)}`;
  }

  formatLabel(zoneRef: ZoneRef): string {
    const range = this.formatRange(zoneRef);
    if (range)
      return `${formatHeading(zoneRef.attribute)} ${range.replace(/(.*) or below$/, '≤ $1').replace(/(.*) or above$/, '≥ $1')}`;
    const name = formatHeading(zoneRef.attribute);
    return zoneRef.zone === 'critical' || zoneRef.zone === zoneRef.attribute
      ? name
      : `${name}: ${formatName(zoneRef.zone)}`;
  }

  /** Extends each zone halfway to the adjacent zones, and clips it to the chart's domain. */
  private computeSpans(
    attribute: string,
    [from, to]: readonly number[],
  ): { from: number; to: number; shade?: string }[] {
    const spans = this.listZones(attribute).map(({ low, high, critical, zone }, index, zones) => ({
      from: Math.max(from, (low + (zones[index - 1]?.high ?? -Infinity)) / 2),
      to: Math.min(to, (high + (zones[index + 1]?.low ?? Infinity)) / 2),
      shade: critical ? ZONE_COLORS.critical : zone === 'normal' ? ZONE_COLORS.normal : undefined,
    }));
    return spans.filter((span) => span.to > span.from);
  }

  createShadingMarks(attribute: string, domain: readonly number[]): Plot.Markish {
    const shadedSpans = this.computeSpans(attribute, domain).filter(({ shade }) => shade);
    return Plot.rectX(shadedSpans, { x1: 'from', x2: 'to', fill: { value: 'shade', scale: null } });
  }

  /** Lists the boundaries between critical and non-critical zones within `domain`. */
  listCriticalBoundaries(attribute: string, domain: readonly number[]): number[] {
    const spans = this.computeSpans(attribute, domain);
    const isCritical = (index: number): boolean => spans[index].shade === ZONE_COLORS.critical;
    return spans.flatMap(({ from }, index) =>
      index > 0 && isCritical(index) !== isCritical(index - 1) ? from : [],
    );
  }
}

/** A SQL condition that excludes rows computed from one base record, which would reveal that patient's values. */
export const MULTIPLE_BASE_RECORDS_FILTER = 'seeds > 1';
