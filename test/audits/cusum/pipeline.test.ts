import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { range } from 'd3-array';
import { createRandomStream } from '#lib/statistics/random.ts';
import { sigmoid } from '#lib/statistics/sigmoid.ts';
import { runCrashcart } from '../../support/cli.ts';
import { createTempDirectory } from '../../support/helpers.ts';

/** From April, most alerted patients are treated. From 1 June, the untreated log odds are higher by 1. */
function createExtract() {
  const random = createRandomStream('treated-extract');
  const lines = range(0, 240, 1 / 20).map((day, index) => {
    const date = new Date(Date.UTC(2025, 0, 1 + Math.floor(day))).toISOString().slice(0, 10);
    const marker = random.normal();
    const isLive = date >= '2025-04-01';
    const alert = Number(sigmoid(marker - 1.5) >= 0.3);
    const acted = Number(random.uniform() < 0.8 && isLive && alert);
    const risk = sigmoid(marker - 1.5 + Number(date >= '2025-06-01')) * (acted ? 0.3 : 1);
    return [
      index,
      date,
      marker.toFixed(3),
      isLive ? alert : '',
      acted,
      Number(random.uniform() < risk),
    ].join();
  });
  return ['id,admitted,marker,alert,acted,died', ...lines].join('\n');
}

describe('the calibration chart of a series of re-audits', () => {
  it('passes a model that works, then dates a change across audits', async () => {
    const study = {
      name: 'ward',
      cohort: {
        format: 'table',
        path: 'rows.csv',
        id: 'id',
        time: 'admitted',
        outcome: { column: 'died' },
        features: ['marker'],
        log: { alert: 'alert', acted: 'acted' },
      },
      models: [
        {
          name: 'vendor',
          kind: 'formula',
          equation: 'marker - 1.5',
          scale: 'logit',
          threshold: 0.3,
          independent: true,
        },
      ],
      evaluation: { resamples: 200 },
      re_audit: {
        window: '90d',
        follow_up: '1d',
        smtp: { host: 'mail.hospital.test', from: 'audit@hospital.test' },
      },
    };
    const directory = createTempDirectory({
      'rows.csv': createExtract(),
      'study.json': JSON.stringify(study),
    });
    const runAudit = (date) => runCrashcart(directory, 'run', 'study.json', '--as-of', date, '--jobs', '1');
    const readResult = (path) => readFileSync(join(directory, 'results', path), 'utf8');
    for (const date of ['2025-03-31', '2025-05-31']) {
      const { status, stderr } = await runAudit(date);
      assert.equal(status, 0, stderr);
    }
    const { status, stderr } = await runAudit('2025-08-28');
    assert.equal(status, 1, stderr);
    assert.match(stderr, /The calibration of vendor changed around the week of 2025-0(5-26|6-02)/);

    const { verdict, calibration_charts } = JSON.parse(readResult('ward-audits/2025-08-28/summary.json'));
    assert.deepEqual([verdict, calibration_charts[0].population], ['fail', 'untreated']);
    assert.ok(calibration_charts[0].points[0].week < '2025-04-15');
    assert.match(readResult('ward-audits/trend.html'), /Alarm 2025-06/);
    assert.match(readResult('index.html'), /vendor.*Fail.*2025-08-28/s);
    assert.doesNotMatch(readResult('ward-audits/2025-08-28/manifest.json'), /hospital\.test/);
  });
});
