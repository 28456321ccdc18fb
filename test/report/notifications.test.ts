import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json, text } from 'node:stream/consumers';
import { MockActivityEnvironment } from '@temporalio/testing';
import { SMTPServer } from 'smtp-server';
import { renderTrendFigure } from '#lib/rendering/trend.ts';
import { listAlerts } from '#lib/report/trend/alerts.ts';
import { finalizeAudit, recordNextAudit } from '#lib/report/trend/finalize-audit.ts';
import { sendNotifications } from '#lib/report/trend/notifications.ts';
import { getModelVerdict } from '#lib/report/trend/verdict.ts';
import { openWorkspace } from '#lib/storage/workspace.ts';
import { EMPTY_WINDOW_MESSAGE } from '#lib/study/audit-window.ts';
import { reAuditOptions } from '#lib/study/re-audit-options.ts';
import { getScheduleId, storeSchedule } from '#lib/study/schedules.ts';
import { createScheduleActivities } from '../../activities/runtime/scheduled-run.ts';
import { planRun } from '../../workflows/study.ts';
import { createTempDirectory } from '../support/helpers.ts';

const failedCheck = {
  metric: 'auroc',
  model: 'vendor',
  scope: '',
  value: 0.6,
  min: 0.75,
  max: null,
  passed: false,
};
const createAudit = (summary) => ({
  asOf: '2026-09-30',
  published: { summary: { complete: true, policy: [], window: { days_without_data: 0 }, ...summary } },
});
const listSummaryAlerts = (summary) => listAlerts([], createAudit(summary), { stale_after: '30d' });

describe('notifications', () => {
  const [requests, emails] = [[], []];
  const httpServer = createServer(async (request, response) => {
    requests.push({ path: request.url, ...(await json(request)) });
    response.writeHead(request.url === '/unavailable' ? 503 : 200).end();
  });
  const smtpServer = new SMTPServer({
    disabledCommands: ['AUTH', 'STARTTLS'],
    disableReverseLookup: true,
    onRcptTo: ({ address }, _, callback) =>
      callback(address.startsWith('unknown') ? new Error('No such user') : null),
    async onData(stream, { envelope }, callback) {
      emails.push({ to: envelope.rcptTo[0].address, message: await text(stream) });
      callback();
    },
  });
  const getUrl = (path) => `http://127.0.0.1:${httpServer.address().port}${path}`;
  const createSmtp = (security) => ({
    host: '127.0.0.1',
    port: smtpServer.server.address().port,
    from: 'audit@hospital.test',
    security,
  });
  const alerts = listSummaryAlerts({
    policy: [failedCheck],
    feed_faults: [{ text: 'Lactate stopped in the week of 2026-09-07. Check its interface.' }],
  });
  const sendAlerts = (options, selectedAlerts = alerts, deliveredKeys = undefined) =>
    sendNotifications(
      reAuditOptions.parse(options),
      { study: 'ward', asOf: '2026-09-30', alerts: selectedAlerts },
      deliveredKeys,
    );

  before(() =>
    Promise.all([httpServer, smtpServer].map((server) => once(server.listen(0, '127.0.0.1'), 'listening'))),
  );
  beforeEach(() => {
    requests.length = emails.length = 0;
  });
  after(() => {
    httpServer.close();
    smtpServer.close();
  });

  it('reports a failed audit if the plug-in of a scheduled study fails to import', async () => {
    const directory = createTempDirectory({ 'ward.ts': "import 'uninstalled-package';" });
    const workspace = await openWorkspace(join(directory, 'workspace'));
    const study = {
      name: 'ward',
      plugins: ['ward.ts'],
      cohort: { format: 'ward' },
      re_audit: { webhook: getUrl('/alerts') },
    };
    await storeSchedule(workspace, {
      name: 'ward',
      cron: '0 0 1 * *',
      timeZone: 'UTC',
      paused: false,
      study,
      studyDirectory: directory,
      seriesDirectory: join(directory, 'audits/ward'),
      trainedDirectory: join(directory, 'results'),
    });
    const client = {
      withAbortSignal: (_, callback) => callback(),
      schedule: { getHandle: () => ({ describe: async () => undefined }) },
    };
    const environment = new MockActivityEnvironment({}, { client });
    const { planAudit, concludeAudit } = createScheduleActivities(workspace, planRun);
    const schedule = getScheduleId('ward');
    const firing = await environment.run(planAudit, { schedule });
    await environment.run(concludeAudit, { schedule, firing, results: null });
    assert.deepEqual(
      requests.map(({ path, alerts: [{ kind }] }) => [path, kind]),
      [['/alerts', 'audit-failed']],
    );
  });

  it('route each topic to its webhook and addresses, and state the fault first', async () => {
    await sendAlerts({
      webhook: getUrl('/all'),
      heartbeat: getUrl('/heartbeat'),
      smtp: createSmtp('none'),
      notify: [
        { topic: 'feed', email: 'data@hospital.test' },
        { topic: 'performance', webhook: getUrl('/performance'), email: ['committee@hospital.test'] },
      ],
    });
    assert.deepEqual(
      requests.map(({ path, alerts }) => [path, alerts?.map(({ kind }) => kind)]),
      [
        ['/all', ['feed-fault', 'policy-failed']],
        ['/performance', ['policy-failed']],
        ['/heartbeat', undefined],
      ],
    );
    assert.match(
      requests[1].text,
      /^[^.]*AUROC for vendor is below the policy's minimum of 0\.75\. .*data feed/,
    );
    assert.deepEqual(
      emails.map(({ to }) => to),
      ['data@hospital.test', 'committee@hospital.test'],
    );
    assert.match(emails[0].message, /^Subject: ward: Lactate stopped in the week of 2026-09-07\.\r$/m);
    assert.doesNotMatch(emails[0].message, /AUROC/);
  });

  it('send only the heartbeat after an audit without alerts', async () => {
    await sendAlerts({ webhook: getUrl('/all'), heartbeat: getUrl('/heartbeat') }, []);
    assert.deepEqual(requests, [{ path: '/heartbeat', study: 'ward', as_of: '2026-09-30' }]);
  });

  it('reach the other destinations if one fails, withhold the heartbeat, and repeat no delivery', async () => {
    const options = {
      webhook: getUrl('/unavailable'),
      heartbeat: getUrl('/heartbeat'),
      smtp: createSmtp('none'),
      notify: [{ email: ['unknown@hospital.test', 'data@hospital.test'] }],
    };
    const deliveredKeys = new Set();
    for (const _ of ['first attempt', 'retry'])
      await assert.rejects(
        sendAlerts(options, alerts, deliveredKeys),
        /status 503.*notify\[0\]\.email\[0\].*550/,
      );
    assert.deepEqual(
      [requests.map(({ path }) => path), emails.length],
      [['/unavailable', '/unavailable'], 1],
    );
  });

  it('send no email by default to a server that cannot encrypt', async () => {
    await assert.rejects(
      sendAlerts({ smtp: createSmtp(undefined), notify: [{ email: 'data@hospital.test' }] }),
      /ETLS/,
    );
    assert.deepEqual(emails, []);
  });

  it('reject an address without a mail server', () => {
    assert.match(
      reAuditOptions.safeParse({ notify: [{ email: 'data@hospital.test' }] }).error.message,
      /re_audit\.smtp/,
    );
  });

  it('omit the name, value and limit of a check on a small group', () => {
    const hiddenCheck = { ...failedCheck, scope: 'ward = burns', value: null, hidden: 'hidden' };
    assert.deepEqual(listSummaryAlerts({ policy: [hiddenCheck] }), [
      { kind: 'policy-failed', text: 'The policy failed 1 check, which the report lists.', policy: [] },
    ]);
  });
});

describe('the index and trend pages', () => {
  const createStudy = (name) => ({
    name,
    models: [{ name: `${name}-model` }],
    re_audit: reAuditOptions.parse({}),
  });
  const emptyAudit = {
    asOf: '2026-09-30',
    isPublished: false,
    failures: [{ message: EMPTY_WINDOW_MESSAGE }],
  };

  it('list every series, and report an empty window as stopped data', async () => {
    const directory = createTempDirectory({});
    const alerts = await finalizeAudit(createStudy('sepsis'), join(directory, 'a'), emptyAudit);
    assert.deepEqual(
      alerts.map(({ kind }) => kind),
      ['data-stopped'],
    );
    await recordNextAudit(join(directory, 'a'), new Date('2026-11-01T06:00Z'));
    await finalizeAudit(createStudy('falls'), join(directory, 'b'), {
      asOf: '2026-08-31',
      isPublished: false,
    });
    assert.match(
      readFileSync(join(directory, 'index.html'), 'utf8'),
      /sepsis-model.*a\/trend\.html.*No data.*2026-09-30.*2026-11-01 06:00 UTC.*falls-model.*Did not finish.*Not scheduled/s,
    );
  });

  it("preserve a user's index.html", async () => {
    const directory = createTempDirectory({});
    writeFileSync(join(directory, 'index.html'), 'Intranet');
    await finalizeAudit(createStudy('sepsis'), join(directory, 'a'), emptyAudit);
    assert.equal(readFileSync(join(directory, 'index.html'), 'utf8'), 'Intranet');
  });

  it('fail only the model that a failure names, unless the feed is at fault', () => {
    const summary = {
      verdict: 'fail',
      policy: [failedCheck],
      models: [{ model: 'vendor' }, { model: 'local' }],
    };
    const listVerdicts = (audit) => ['vendor', 'local'].map((model) => getModelVerdict(audit, model));
    assert.deepEqual(listVerdicts(createAudit(summary)), ['fail', 'pass']);
    assert.deepEqual(listVerdicts(createAudit({ ...summary, feed_faults: [{}] })), ['fail', 'fail']);
  });

  it('break and label a line where the release changes', () => {
    const renderMarkup = (releases) => {
      const audits = releases.map((release, index) => ({ asOf: `${index}`, time: index * 3e9, release }));
      const points = audits.map(({ asOf }) => ({ as_of: asOf, subject: 'm', metric: 'auroc', value: 0.8 }));
      return renderTrendFigure(
        { id: 'f', title: '', caption: '', axes: { auroc: { label: '' } } },
        audits,
        points,
      ).markup;
    };
    const [joined, broken] = [renderMarkup(['1', '1', '1', '1']), renderMarkup(['1', '1', '2', '2'])];
    assert.deepEqual(
      [joined, broken].map((markup) => markup.match(/stroke-width="1.75"/g).length),
      [1, 2],
    );
    assert.match(broken, />v2</);
  });
});
