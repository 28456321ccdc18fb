// A re-audit trains nothing: it reads a window of the current data, and audits the frozen models on it.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { range } from 'd3-array';
import {
  holdOutEveryRecordActivity,
  loadFrozenModelActivity,
  readAuditWindowActivity,
} from '../activities/re-audit.ts';
import type { DagBuilder, DagNode } from '../lib/dag/builder.ts';
import { InputError } from '../lib/errors.ts';
import type { ImportedModel } from '../lib/importers/index.ts';
import { learners } from '../lib/learners/index.ts';
import { findInterpreter } from '../lib/learners/python/learner.ts';
import type { Repair } from '../lib/repair/options.ts';
import { toDirectoryName } from '../lib/storage/files.ts';
import { InputPath } from '../lib/storage/input-path.ts';
import { getDatabaseInput, toEpochMilliseconds } from '../lib/study/audit-series.ts';
import type { ReAudit } from '../lib/study/load.ts';
import { getModelName, isImported, type ModelOptions } from '../lib/study/model-options.ts';
import { getParseOptions } from '../lib/study/parse-options.ts';
import type { Study } from '../lib/study/schema.ts';
import type { AuditWorkflow, DagContext, ModelNodes } from './context.ts';
import { canPredict } from './imports.ts';
import { addAudits, addModel } from './pipeline.ts';
import { createReadCall } from './preprocessing.ts';

export function defineReAudit(
  dag: DagBuilder,
  study: Study,
  reAudit: ReAudit,
  audits: readonly AuditWorkflow[],
): void {
  const cohort = addAuditWindow(dag, study, reAudit);
  const split = dag.add(holdOutEveryRecordActivity, {
    title: 'hold out every record',
    params: null,
    inputs: { cohort },
    cost: 0.1,
  });
  const context = { dag, study, cohort, split };
  const models = study.models.filter(canPredict).map((options) => addFrozenModel(context, options, reAudit));
  addAudits({ ...context, models, reAudit }, audits);
}

function addAuditWindow(dag: DagBuilder, study: Study, { asOf, frozen }: ReAudit): DagNode {
  const training = study.models.every(isImported) ? undefined : getDatabaseInput(frozen);
  const { window, follow_up } = study.re_audit;
  const call = createReadCall(study);
  return dag.add(readAuditWindowActivity, {
    ...call,
    params: {
      ...call.params,
      window: { asOf: toEpochMilliseconds(asOf), window, follow_up, training },
      trainingKey: training && frozen.key,
    },
  });
}

/** Returns a key of an imported model that needs validation rows, if it has one. */
function findFittedKey({ recalibrate, repair, threshold }: ImportedModel): string | undefined {
  if (recalibrate) return 'recalibrate';
  if (typeof threshold !== 'number') return 'threshold: { alert_rate }';
  return (repair as Repair | undefined)?.method === 'offset' ? 'repair: offset' : undefined;
}

function addFrozenModel(context: DagContext, options: ModelOptions, { frozen }: ReAudit): ModelNodes {
  const { dag, study, cohort, split } = context;
  const name = getModelName(options);
  if (isImported(options)) {
    if (options.trained_on_split)
      throw new InputError(
        `A re-audit has no split, so model "${name}" cannot have \`trained_on_split\`. Give the last date of its data as \`trained_until\` instead.`,
      );
    const fittedKey = findFittedKey(options);
    if (!fittedKey) return addModel(context, options);
    throw new InputError(
      `A re-audit fits nothing, so model "${name}" cannot have \`${fittedKey}\`. Remove it.`,
    );
  }
  const instances = range(1, study.instances + 1).map((instance) => {
    const directory = join(frozen.directory.location, 'models', toDirectoryName(name), String(instance));
    if (!frozen.key || !existsSync(directory)) {
      throw new InputError(
        `A re-audit never trains, and there is no trained model at ${directory}. Run the study once without ` +
          '--as-of, or name the results directory of that run in `re_audit.frozen`.',
      );
    }
    const labels = { model: name, instance };
    const predictor = dag.add(loadFrozenModelActivity, {
      title: `load ${name} ${instance}`,
      params: {
        folder: new InputPath(directory),
        id: getParseOptions(study.cohort).id,
        python: findInterpreter(options),
      },
      inputs: { cohort },
      entries: [learners.get(options.kind)],
      labels,
      cost: 0.1,
      exportAs: ['models', name, String(instance)],
    });
    return { labels, predictor, split };
  });
  return { name, options, instances };
}
