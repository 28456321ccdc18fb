// Fits a model under `repair: cases` or `repair: monotone`.

import { InputError } from '../errors.ts';
import { deriveFeatures, wrapWithDerivedColumns } from '../learners/derived-columns.ts';
import type { Dataset, FitTask, Learner, Model } from '../learners/learner.ts';
import { PRESENT_READING_COUNT } from '../test-cases/present-state.ts';
import { loadZones, type ZoneSettings } from '../test-cases/zones.ts';
import { createSeverityScale, selectProbedAttribute, selectRepairedAttributes } from './attributes.ts';
import { augmentWithCases, type RepairData } from './augmentation.ts';
import { type DistillationInput, fitDistilled, supportsDistillation } from './distillation.ts';
import { deriveMonotoneColumns } from './monotone.ts';
import { DEFAULT_STRENGTH, type Repair, type TrainingRepair } from './options.ts';

export type { RepairData };

export interface RepairSettings {
  readonly repair: TrainingRepair;
  readonly zones?: ZoneSettings;
  /** Whether to also leave out the attribute of `selectProbedAttribute`. */
  readonly probing?: boolean;
}

/** Throws if `learner` lacks the capability that the repair needs. `learner` is undefined for an imported model. */
export function validateRepair({ method }: Repair, learner: Learner | undefined, modelName: string): void {
  const requiredCapability = (
    { cases: 'weights', monotone: 'monotone', guard: undefined, offset: undefined } as const
  )[method];
  if (!requiredCapability || learner?.capabilities.includes(requiredCapability)) return;
  const reason = learner
    ? `its kind takes no ${requiredCapability === 'weights' ? 'weights' : 'constraints'}`
    : 'crashcart does not train it';
  throw new InputError(
    `Model "${modelName}" cannot take \`repair: ${method}\`, because ${reason}. Use \`repair: offset\`.`,
  );
}

/**
 * Fits a model like `learner.fit`, with a repair that makes it respond to critical values.
 *
 * @param learner - The learner to fit. `cases` needs its `weights` capability, and `monotone` its `monotone` capability.
 * @param task - The encoded training and validation sets and the random seed, as for `learner.fit`.
 * @param options - The learner's options, parsed by `learner.options`.
 * @param data - The encoder of the task's features, and the training records in the order of the task's rows.
 * @param settings - The repair, parsed by `repairOption`, and any custom zones.
 * @returns A model that takes the encoder's features, and is saved and loaded like an unrepaired one.
 * @throws InputError if the learner lacks the capability, or no input has a critical zone.
 *
 * @example
 * ```ts
 * const data = { encoder, training: cohort.batch(split.train) };
 * const settings = { repair: { method: 'monotone', leave_out: [] } };
 * const model = await fitRepaired(learner, task, learner.options.parse({}), data, settings);
 * ```
 */
export async function fitRepaired(
  learner: Learner,
  task: FitTask,
  options: Record<string, unknown>,
  data: RepairData,
  settings: RepairSettings,
): Promise<Model> {
  const { repair, zones, probing } = settings;
  validateRepair(repair, learner, learner.name);
  const { layout, columns } = data.encoder;
  const candidateAttributes = selectRepairedAttributes(repair, data.cohortZones ?? loadZones(zones), layout);
  const attributes = candidateAttributes.filter(
    (attribute) => !probing || attribute !== selectProbedAttribute(candidateAttributes),
  );
  const fitMonotone = async (unconstrainedTask: FitTask): Promise<Model> => {
    const derivedColumns = deriveMonotoneColumns(layout, columns, attributes);
    const deriveDataset = (dataset: Dataset): Dataset => ({
      ...dataset,
      features: deriveFeatures(dataset.features, derivedColumns),
    });
    const constrainedTask = {
      ...unconstrainedTask,
      train: deriveDataset(unconstrainedTask.train),
      validation: unconstrainedTask.validation && deriveDataset(unconstrainedTask.validation),
      monotone: Int8Array.from(derivedColumns, ({ rising }) => (rising ? 1 : 0)),
    };
    return wrapWithDerivedColumns(await learner.fit(constrainedTask, options), derivedColumns);
  };
  if (repair.method === 'monotone') return fitMonotone(task);

  const addCases = (
    baseTask: FitTask,
    computeTargets?: Parameters<DistillationInput['addCases']>[1],
  ): FitTask => augmentWithCases(baseTask, learner, data, { attributes, zones, computeTargets }, repair);
  if (supportsDistillation(learner)) {
    return fitDistilled(learner, task, options, {
      unrepaired: data.unrepaired ?? (await learner.fit({ ...task, checkpoint: undefined }, options)),
      training: data.training,
      scale: createSeverityScale(attributes, data.training, PRESENT_READING_COUNT),
      strength: repair.strength ?? DEFAULT_STRENGTH,
      addCases,
    });
  }
  // One coefficient cannot raise risk on both sides of normal, so a linear model needs a column for each side.
  if (learner.capabilities.includes('monotone')) return fitMonotone(addCases(task));
  return learner.fit(addCases(task), options);
}
