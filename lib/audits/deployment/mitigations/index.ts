import { defineCategory } from '../../../registry.ts';
import { corrected } from './corrected.ts';
import type { Mitigation } from './mitigation.ts';
import { drop, feature, holdout, none } from './simple.ts';
import { weighting } from './weighting.ts';

export const mitigations = defineCategory<Mitigation>('mitigation');

mitigations.register(none, feature, drop, weighting, holdout, corrected);
