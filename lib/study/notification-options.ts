// The keys of `re_audit` that say who is notified. They can hold secrets, so no shared file includes them.
import { z } from 'zod';

const secretSchema = z.strictObject({
  env: z.string().min(1).describe('The environment variable that holds the secret.'),
});

const urlSchema = z.union([z.url({ protocol: /^https?$/ }), secretSchema]);

// Zod's default pattern rejects an internal domain without a dot.
const addressSchema = z.email({ pattern: z.regexes.html5Email });

const recipientSchema = z
  .strictObject({
    topic: z
      .enum(['feed', 'performance', 'all'])
      .default('all')
      .describe('The alerts that it receives. An audit that did not finish is reported under every topic.'),
    webhook: urlSchema.optional().describe('Where to POST them.'),
    email: z
      .union([addressSchema, z.array(addressSchema).min(1)])
      .optional()
      .describe('The address or addresses to email them to, through `smtp`.'),
  })
  .refine(({ webhook, email }) => webhook ?? email, { error: 'Give a `webhook`, an `email` or both' });

const smtpSchema = z
  .strictObject({
    host: z.string().min(1).describe("The server's host name."),
    port: z.int().min(1).max(65_535).optional().describe('Default: 587, 465 or 25, according to `security`.'),
    security: z
      .enum(['starttls', 'tls', 'none'])
      .default('starttls')
      .describe(
        'How the connection is encrypted. Under `starttls`, a server that cannot encrypt is sent nothing.',
      ),
    from: addressSchema.describe("The sender's address."),
    user: z.string().min(1).optional().describe('The user name, if the server requires a login.'),
    password: secretSchema.optional().describe("That user's password."),
  })
  .refine(({ user, password }) => !user === !password, {
    error: 'Give both `user` and `password`, or neither',
  })
  .refine(({ user, security }) => !(user && security === 'none'), {
    error: '`security: none` would send the password unencrypted. Use `starttls` or `tls`',
  });

export const notificationKeys = {
  webhook: urlSchema.optional().describe('Where to POST every alert.'),
  notify: z.array(recipientSchema).max(50).optional().describe('More recipients, each with its own topic.'),
  smtp: smtpSchema.optional().describe("The hospital's mail server."),
  heartbeat: urlSchema.optional().describe('Where to POST after every audit, once its alerts are delivered.'),
};

export type NotificationOptions = z.output<z.ZodObject<typeof notificationKeys>>;

/** Returns a copy of `options` without the `notificationKeys`. */
export const omitNotificationKeys = (options: object): object =>
  Object.fromEntries(Object.entries(options).filter(([key]) => !(key in notificationKeys)));
