import { z } from 'zod';
import { splitOption } from '../data-source.ts';

export const cancerSite = z.enum(['breast', 'lung']);

export const registrySplit = splitOption
  .default({ train: 0.8, validation: 0.1, test: 0.1 })
  .describe('How patients are divided.');
