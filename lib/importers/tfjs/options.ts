import type { z } from 'zod';
import { inputPathSchema } from '../../storage/input-path.ts';
import { auditOptions, eventClassOption } from '../importer.ts';
import { inputOptions } from '../inputs.ts';

export const tfjsOptions = auditOptions.extend({
  ...inputOptions.shape,
  path: inputPathSchema.describe(
    "The layers model's model.json. Its weight files must be in the same directory.",
  ),
  event_class: eventClassOption,
});
export type TfjsOptions = z.output<typeof tfjsOptions>;
