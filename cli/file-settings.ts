import { z } from 'zod';
import { InputError } from '../lib/errors.ts';
import { fileOptions } from '../lib/io/options.ts';

/** Parses the values of the repeatable `--set key=value` flag as file options. */
export function parseFileSettings(settings: readonly string[]): z.output<z.ZodObject<typeof fileOptions>> {
  const entries = settings.map((setting) => {
    const [, key = setting, value = ''] = /^([^=]*)=(.*)$/s.exec(setting) ?? [];
    if (key === 'missing') return [key, value.split(',')];
    if (key === 'time_of_day')
      return [key, Object.fromEntries(value.split(',').map((entry) => entry.split('=')))];
    return [key, key === 'header_line' ? Number(value) : value];
  });
  const result = z.strictObject(fileOptions).safeParse(Object.fromEntries(entries));
  if (result.success) return result.data;
  throw new InputError(
    `--set takes key=value, with a key from: ${Object.keys(fileOptions).join(', ')}.\n${z.prettifyError(result.error)}`,
  );
}
