import { defineCategory } from '../../registry.ts';
import { gcsSuite } from './gcs.ts';
import { multiSuite } from './multi.ts';
import { rampSuite } from './ramp.ts';
import { laboratorySuite, singleSuite } from './single.ts';
import type { Suite } from './suite.ts';
import { transplantSuite } from './transplant.ts';

/** The suites whose cases need no model. */
export const suites = defineCategory<Suite>('suite');

suites.register(singleSuite, multiSuite, gcsSuite, rampSuite, laboratorySuite, transplantSuite);
