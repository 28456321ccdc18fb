import { z } from 'zod';
import { columnRoles } from './features.ts';

/** A `Column` as stored in `encoder.json` and `features.json`. A statistic that overflowed is stored as null. */
export const storedColumnSchema = z.strictObject({
  name: z.string(),
  variable: z.string(),
  role: z.enum(columnRoles),
  category: z.string().optional(),
  centre: z.number().nullable(),
  scale: z.number().nullable(),
});
