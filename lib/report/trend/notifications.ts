// Delivers an audit's alerts by webhook and email. Addresses can be secrets, so errors name only the study's keys.
import { getErrorMessage, InputError } from '../../errors.ts';
import type { NotificationOptions } from '../../study/notification-options.ts';
import type { Alert } from './alerts.ts';

const REQUEST_TIMEOUT_MS = 15_000;
const DEFAULT_SMTP_PORTS = { starttls: 587, tls: 465, none: 25 };

type Recipient = NonNullable<NotificationOptions['notify']>[number];

const TOPICS_BY_KIND: Record<Alert['kind'], Recipient['topic']> = {
  'feed-fault': 'feed',
  'data-stopped': 'feed',
  'audit-failed': 'all',
  'model-changed': 'performance',
  'calibration-changed': 'performance',
  'policy-failed': 'performance',
};

const FEED_FAULT_NOTE = 'This audit also found a fault in the data feed, which may be the cause.';

interface Notification {
  readonly study: string;
  readonly asOf: string;
  readonly alerts: readonly Alert[];
}

function resolveSecret(secret: string | { env: string }, key: string): string {
  const value = typeof secret === 'string' ? secret : process.env[secret.env];
  if (!value) throw new InputError(`The environment variable that \`${key}.env\` names is not set.`);
  return value;
}

async function postJson(url: string | { env: string }, key: string, body: object): Promise<void> {
  const response = await fetch(resolveSecret(url, key), {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
    redirect: 'manual',
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
  }).catch(() => undefined);
  await response?.body?.cancel();
  if (!response?.ok)
    throw new Error(
      `The request to \`${key}\` ${response ? `returned HTTP status ${response.status}` : 'failed or timed out'}, so its notification was not delivered. Check the URL.`,
    );
}

async function sendEmail(
  { host, port, security, from, user, password }: NonNullable<NotificationOptions['smtp']>,
  key: string,
  message: { to: string; subject: string; text: string },
): Promise<void> {
  const { createTransport } = await import('nodemailer');
  const transport = createTransport({
    host,
    port: port ?? DEFAULT_SMTP_PORTS[security],
    secure: security === 'tls',
    requireTLS: security === 'starttls',
    ignoreTLS: security === 'none',
    auth: password && { user, pass: resolveSecret(password, 're_audit.smtp.password') },
    connectionTimeout: REQUEST_TIMEOUT_MS,
    greetingTimeout: REQUEST_TIMEOUT_MS,
    socketTimeout: 4 * REQUEST_TIMEOUT_MS,
  });
  await transport.sendMail({ ...message, from }).catch(({ code, responseCode }) => {
    const cause = [code, responseCode].filter(Boolean).join(', status ');
    throw new Error(`The email to \`${key}\` was not delivered (${cause}). Check \`re_audit.smtp\`.`);
  });
}

/** Returns a function for each destination that has alerts, by the destination's key in the study. */
function listDeliveries(
  { webhook, notify = [], smtp }: NotificationOptions,
  { study, asOf, alerts: allAlerts }: Notification,
): Map<string, () => Promise<void>> {
  const recipients: [string, Recipient][] = [
    ['re_audit', { topic: 'all', webhook }],
    ...notify.map((recipient, index): [string, Recipient] => [`re_audit.notify[${index}]`, recipient]),
  ];
  const deliveries = new Map<string, () => Promise<void>>();
  for (const [recipientKey, { topic, webhook: url, email = [] }] of recipients) {
    const alerts = allAlerts.filter(
      ({ kind }) => topic === 'all' || [topic, 'all'].includes(TOPICS_BY_KIND[kind]),
    );
    if (alerts.length === 0) continue;
    const paragraphs = alerts.map(({ text }) => text);
    if (topic === 'performance' && allAlerts.some(({ kind }) => kind === 'feed-fault'))
      paragraphs.push(FEED_FAULT_NOTE);
    const source = `crashcart, ${study}, as of ${asOf}`;
    const webhookKey = `${recipientKey}.webhook`;
    // Chat services show `text`.
    const body = { text: `${source}: ${paragraphs.join(' ')}`, study, as_of: asOf, alerts };
    if (url) deliveries.set(webhookKey, () => postJson(url, webhookKey, body));
    const [firstSentence] = paragraphs[0].split(/(?<=[.?]) (?=[A-Z])/);
    const message = { subject: `${study}: ${firstSentence}`, text: [...paragraphs, source].join('\n\n') };
    // One message for each address, because a server can reject one address and accept the message.
    for (const [index, to] of [email].flat().entries()) {
      const emailKey = `${recipientKey}.email[${index}]`;
      if (smtp) deliveries.set(emailKey, () => sendEmail(smtp, emailKey, { ...message, to }));
    }
  }
  return deliveries;
}

/**
 * Sends `notification` to each destination that is not in `deliveredKeys`, and adds those that accept it, so that a
 * retry repeats no delivery. If any fails it throws without sending the heartbeat, so an outside monitor notices.
 */
export async function sendNotifications(
  options: NotificationOptions,
  notification: Notification,
  deliveredKeys = new Set<string>(),
): Promise<void> {
  const errors: unknown[] = [];
  for (const [key, deliver] of listDeliveries(options, notification)) {
    if (deliveredKeys.has(key)) continue;
    await deliver().then(
      () => deliveredKeys.add(key),
      (error) => errors.push(error),
    );
  }
  if (errors.length > 0)
    throw errors.length === 1 ? errors[0] : new Error(errors.map(getErrorMessage).join(' '));
  if (options.heartbeat)
    await postJson(options.heartbeat, 're_audit.heartbeat', {
      study: notification.study,
      as_of: notification.asOf,
    });
}
