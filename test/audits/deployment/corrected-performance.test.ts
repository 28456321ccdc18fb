import assert from 'node:assert/strict';
import { join } from 'node:path';
import { estimateCorrectedPerformance } from '#lib/audits/deployment/corrected-performance.ts';
import { readDeploymentLog } from '#lib/audits/deployment/read-log.ts';
import { loadCohort } from '#lib/cohort/load.ts';
import { cohortOptions } from '#lib/data-sources/index.ts';
import { readCohort } from '#lib/data-sources/read-cohort.ts';
import { logColumnOptions } from '#lib/data-sources/tabular/log-columns.ts';
import { computeAuroc } from '#lib/statistics/discrimination.ts';
import { assertClose, createTempDirectory } from '../../support/helpers.ts';
import { generatePlantedLog } from './support.ts';

describe('corrected performance', () => {
  const { mitigationInput, severity, untreated } = generatePlantedLog({
    size: 12_000,
    getHoldoutFraction: () => 0.15,
    getActionProbability: () => 0.5,
  });
  const rows = Int32Array.from(severity.keys());
  const audited = {
    rows,
    score: new Float64Array(severity),
    risk: new Float64Array(severity),
    threshold: -0.3,
    inPoints: true,
  };
  const untreatedAuroc = computeAuroc(severity, untreated);

  async function runAudit(columns, resamples = 10) {
    const settings = { resamples, confidence: 0.95, seed: [1] };
    const table = await estimateCorrectedPerformance(
      { ...mitigationInput, patients: rows },
      logColumnOptions.parse(columns),
      audited,
      settings,
    );
    return (metric) => table.filter((row) => row.metric === metric);
  }

  it('recovers the performance on untreated outcomes, from a holdout and from logged actions', async () => {
    const selectMetricRows = await runAudit({ alert: 'a', shown: 's', acted: 'x' }, 60);
    const [recorded, ...corrections] = selectMetricRows('auroc');
    assert.deepEqual(
      corrections.map(({ method }) => method),
      ['corrected', 'weighting'],
    );
    assert.ok(recorded.high < untreatedAuroc);
    for (const { low, high } of corrections) assert.ok(low < untreatedAuroc && untreatedAuroc < high);
    const eventRate = untreated.reduce((sum, label) => sum + label, 0) / untreated.length;
    const [, { value, low, high }] = selectMetricRows('event-rate');
    assertClose(value, eventRate, 0.015);
    // The estimate depends on about 240 withheld events, so its relative margin is about 10%.
    assert.ok((high - low) / 2 > 0.07 * value);
    assert.ok(
      selectMetricRows('predicted-observed').every(
        ({ value, reason }) => value === null && /not a probability/.test(reason),
      ),
    );
  });

  it('falls back on assumed rates when a holdout is named but empty', async () => {
    const log = { ...mitigationInput.log, shown: mitigationInput.log.shown.map(() => 1) };
    const columns = logColumnOptions.parse({ alert: 'a', shown: 's', assumed_rates: [0.2] });
    const table = await estimateCorrectedPerformance(
      { ...mitigationInput, log, patients: rows },
      columns,
      audited,
      {
        resamples: 2,
        confidence: 0.95,
        seed: [1],
      },
    );
    const [, corrected, assumed] = table.filter(({ metric }) => metric === 'auroc');
    assert.match(corrected.reason, /Too few alerted events among withheld patients/);
    assert.ok(assumed.method === 'assumed' && assumed.value > 0.5);
  });

  it('gives a range over assumed rates when only alerts are logged, and rules out an impossible one', async () => {
    const [, ...assumedRows] = (await runAudit({ alert: 'a', assumed_rates: [0.1, 0.5, 0.95] }))('auroc');
    assert.deepEqual(
      assumedRows.map(({ method, assumed_rate }) => `${method} ${assumed_rate}`),
      ['assumed 0.1', 'assumed 0.5', 'assumed 0.95'],
    );
    assertClose(assumedRows[1].value, untreatedAuroc, 0.01);
    assert.ok(assumedRows[0].value < untreatedAuroc - 0.02);
    assert.match(assumedRows[2].reason, /Too many alerted patients/);
  });
});

describe('readDeploymentLog', () => {
  async function readExtractLog(lines, log, features = ['age']) {
    const paddingLines = Array.from({ length: 60 }, (_, row) => `${30 + row},${row % 2},,,,,`);
    const text = ['age,died,Alert,Hidden,Acted,Risk,Model', ...lines, ...paddingLines].join('\n');
    const directory = createTempDirectory({ 'extract.csv': text });
    const options = cohortOptions.parse({
      format: 'table',
      path: join(directory, 'extract.csv'),
      outcome: { column: 'died' },
      features,
      log,
    });
    await readCohort(options, join(directory, 'cohort'), { seed: 1 });
    return readDeploymentLog(await loadCohort(join(directory, 'cohort')), options.log);
  }
  const columns = { alert: 'alert', withheld: 'hidden', acted: 'acted', score: 'risk', release: 'model' };

  it('reads text and numeric flags, and blanks where a column does not apply', async () => {
    const log = await readExtractLog(
      ['50,1,Yes,0,true,0.8,v1', '60,0,No,0,,0.1,v1', '70,1,Yes,1,,0.7,v2'],
      columns,
    );
    const firstFourRows = Object.fromEntries(
      Object.entries(log).map(([name, values]) => [name, values.slice(0, 4).join()]),
    );
    assert.deepEqual(firstFourRows, {
      release: '1,1,2,0',
      score: '0.8,0.1,0.7,NaN',
      alert: '1,0,1,0',
      shown: '1,1,0,0',
      acted: '1,0,0,0',
      recorded: '1,0,1,0',
    });
  });

  it('rejects an invalid flag, a missing value, and a log column used as a feature', async () => {
    await assert.rejects(
      readExtractLog(['50,1,2,0,1,0.8,v1'], columns),
      /cohort\.log\.alert: .* other than 1, 0/,
    );
    await assert.rejects(
      readExtractLog(['50,1,1,,1,0.8,v1', '50,1,1,0,1,0.8,v1'], columns),
      /cohort\.log\.withheld: .* no value/,
    );
    await assert.rejects(readExtractLog([], columns, ['age', 'Acted']), /known only after an alert/);
  });
});
