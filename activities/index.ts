// Finds activity definitions by name: those of the pipeline, and those that `./<audit name>.ts` exports.
import { audits } from '../lib/audits/index.ts';
import type { ActivityDefinition } from '../lib/dag/activity.ts';
import { memoizeUntilRegistration } from '../lib/registry.ts';
import { resolveModule } from '../lib/storage/package.ts';
import * as imports from './imports.ts';
import * as modelRepair from './model-repair.ts';
import * as preprocessing from './preprocessing.ts';
import * as reAudit from './re-audit.ts';
import * as search from './search.ts';
import * as subgroups from './subgroups.ts';
import * as testCases from './test-cases.ts';
import * as training from './training.ts';
import * as transfer from './transfer.ts';

const pipelineModules = [
  preprocessing,
  transfer,
  search,
  training,
  modelRepair,
  imports,
  reAudit,
  subgroups,
  testCases,
];

const isActivityDefinition = (value: unknown): value is ActivityDefinition =>
  typeof value === 'object' && value !== null && 'stage' in value && 'run' in value;

export const loadActivities = memoizeUntilRegistration(
  async (): Promise<ReadonlyMap<string, ActivityDefinition>> => {
    const auditModules: object[] = await Promise.all(
      audits.listNames().map((name) => import(resolveModule(`./${name}`, import.meta.url).href)),
    );
    const activities = [...pipelineModules, ...auditModules]
      .flatMap(Object.values)
      .filter(isActivityDefinition);
    return new Map(activities.map((activity) => [activity.name, activity]));
  },
);
