import assert from 'node:assert/strict';
import { sum } from 'd3-array';
import { csvParseRows } from 'd3-dsv';
import * as fc from 'fast-check';
import { formatCsv } from '#lib/rendering/download.ts';
import { formatPatientFraction, formatPercent } from '#lib/rendering/format.ts';
import { html } from '#lib/rendering/html.ts';
import {
  getFlowSuppressionMask,
  getGroupSuppressionMask,
  isMetricSuppressed,
  mergeSmallBins,
  suppressSmallCounts,
} from '#lib/rendering/small-counts.ts';

const isSmall = (count) => count >= 1 && count <= 10;
const count = fc.oneof(fc.nat(12), fc.nat(60));
const pairs = fc.array(fc.tuple(count, count), { minLength: 1, maxLength: 8 });
const propertyOptions = { numRuns: 500 };

describe('small-cell suppression', () => {
  it('suppresses a second count if subtraction would reveal the first', () => {
    assert.deepEqual(suppressSmallCounts([500, 3, 40, 0]), [500, null, null, 0]);
    assert.deepEqual(suppressSmallCounts([500, 7, 8, 40]), [500, null, null, 40]);
    assert.deepEqual(suppressSmallCounts([11, 0, 500]), [11, 0, 500]);
  });

  it('leaves no small count among groups, shown or as the remainder', () => {
    fc.assert(
      fc.property(pairs, (groups) => {
        const mask = getGroupSuppressionMask(groups);
        const visibleRows = groups.filter((_, index) => !mask[index]);
        assert.ok(!visibleRows.flat().some(isSmall));
        for (const columnIndex of [0, 1]) {
          const total = sum(groups, (group) => group[columnIndex]);
          assert.ok(isSmall(total) || !isSmall(total - sum(visibleRows, (group) => group[columnIndex])));
        }
        if (!groups.flat().some(isSmall)) assert.deepEqual(visibleRows, groups);
      }),
      propertyOptions,
    );
  });

  it('leaves no small difference between the steps of a flow', () => {
    fc.assert(
      fc.property(fc.array(count, { minLength: 1 }), (removed) => {
        const remainingCounts = removed.map((_, index) => 100 + sum(removed.slice(index + 1)));
        const mask = getFlowSuppressionMask(remainingCounts.map((records) => [records]));
        const visibleRows = remainingCounts.filter((_, index) => !mask[index]);
        assert.equal(visibleRows.at(-1), 100);
        assert.ok(visibleRows.every((records, index) => !isSmall(records - visibleRows[index + 1])));
      }),
      propertyOptions,
    );
  });

  it('merges bins without losing or reordering any', () => {
    fc.assert(
      fc.property(pairs, (bins) => {
        const mergedBins = mergeSmallBins(bins, (bin) => bin);
        const isSafe = (binGroup) =>
          [0, 1].every((columnIndex) => !isSmall(sum(binGroup, (bin) => bin[columnIndex])));
        assert.ok(mergedBins.every(isSafe));
        assert.deepEqual(mergedBins.flat(), isSafe(bins) ? bins : []);
      }),
      propertyOptions,
    );
  });

  it('suppresses every rate from which a small count can be derived', () => {
    const patients = { events: 50, nonEvents: 400, sensitivity: 47 / 50, specificity: 0.8 };
    const metrics = [
      'auroc',
      'threshold',
      'sensitivity',
      'specificity',
      'precision',
      'f1',
      'alert-rate',
      'net-benefit',
    ];
    const listVisibleMetrics = (changes) =>
      metrics.filter((metric) => !isMetricSuppressed(metric, { ...patients, ...changes }));
    assert.deepEqual(listVisibleMetrics({}), ['auroc', 'threshold', 'specificity']);
    assert.deepEqual(listVisibleMetrics({ sensitivity: 0.5 }), metrics);
    assert.deepEqual(listVisibleMetrics({ events: 9 }), ['threshold']);
    assert.deepEqual(
      [0.94, 0.06, 0.5, 0, 1].map((fraction) => formatPatientFraction(fraction, 50)),
      ['≥80%', '≤20%', '50%', '0%', '100%'],
    );
    assert.equal(formatPatientFraction(0.5, 18), 'hidden');
  });
});

describe("a page's text", () => {
  it('is escaped in elements, attributes and lists', () => {
    const name = `<b a="1">'&`;
    const escaped = '&lt;b a=&quot;1&quot;&gt;&#39;&amp;';
    assert.equal(
      html`<i title="${name}">${[name, html`<br>`, false, null, 0]}</i>`.markup,
      `<i title="${escaped}">${escaped}<br>0</i>`,
    );
  });

  it('never becomes a formula in a spreadsheet', () => {
    const names = ['=1+1', '+1', '-x', '@SUM(A1)', '\t=1', ' =1', 'a;=1', 'a,"b"\nc'];
    const rows = csvParseRows(formatCsv(names.map((name) => ({ name, value: -0.123456, none: Number.NaN }))));
    assert.deepEqual(
      rows.slice(1).map(([name]) => name),
      ["'=1+1", "'+1", "'-x", "'@SUM(A1)", "\t'=1", "' =1", "a;'=1", 'a,"b"\nc'],
    );
    assert.deepEqual(rows[1].slice(1), ['-0.1235', '']);
  });

  it('never rounds a fraction to 0% or 100%', () => {
    assert.deepEqual([0, 0.001, 0.999, 1, Number.NaN].map(formatPercent), [
      '0%',
      '<1%',
      '>99%',
      '100%',
      'undefined',
    ]);
  });
});
