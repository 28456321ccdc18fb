// Neuron activation maps along the `single` sweeps, with the paper's NZA and ΔNZA.
import { group, mean, range } from 'd3-array';
import type { Predictor } from '../../learners/predictor.ts';
import { sigmoid } from '../../statistics/sigmoid.ts';
import type { ExecutionContext } from '../../storage/execution-context.ts';
import type { TableRow } from '../../storage/tables.ts';
import type { CaseSet } from '../../test-cases/case-set.ts';
import { generateCaseBatches, selectCasesForPredictor } from '../../test-cases/generate.ts';
import type { neuronDifferencesTable, neuronMapTable, neuronZonesTable } from './tables.ts';

export interface NeuronMaps {
  readonly activations: TableRow<typeof neuronMapTable>[];
  readonly zones: TableRow<typeof neuronZonesTable>[];
  readonly differences: TableRow<typeof neuronDifferencesTable>[];
}

/** Returns no rows for a model without `activations`. */
export async function computeNeuronMaps(
  caseSet: CaseSet,
  predictor: Predictor,
  { reportProgress }: ExecutionContext = {},
): Promise<NeuronMaps> {
  const maps: NeuronMaps = { activations: [], zones: [], differences: [] };
  const { encoder, model } = predictor.internals ?? {};
  if (!encoder || !model?.activations) return maps;
  const families = selectCasesForPredictor(caseSet, predictor).families.filter(
    ({ suite }) => suite === 'single',
  );

  for (const [familyIndex, family] of families.entries()) {
    const baseRecordCount = caseSet.pools[family.pool ?? 'healthy'].length;
    const meanActivations: Float64Array[] = [];
    for (const batch of generateCaseBatches({ ...caseSet, families: [family] })) {
      const { units: unitCount, values } = model.activations(encoder.encode(batch));
      batch.cases.forEach(({ specIndex }, rowIndex) => {
        if (specIndex < 0) return;
        meanActivations[specIndex] ??= new Float64Array(unitCount);
        for (let unitIndex = 0; unitIndex < unitCount; unitIndex++)
          meanActivations[specIndex][unitIndex] +=
            sigmoid(values[rowIndex * unitCount + unitIndex]) / baseRecordCount;
      });
      reportProgress?.(familyIndex / families.length);
    }

    const familyColumns = { attribute: family.name, seeds: baseRecordCount };
    const unitIndices = range(meanActivations[0].length);
    family.caseSpecs.forEach(({ zone, coordinates = [] }, specIndex) => {
      for (const unitIndex of unitIndices)
        maps.activations.push({
          ...familyColumns,
          value: coordinates[0],
          zone,
          unit: unitIndex + 1,
          activation: meanActivations[specIndex][unitIndex],
        });
    });
    const zones = [...group(family.caseSpecs.keys(), (specIndex) => family.caseSpecs[specIndex].zone)].map(
      ([zone, specIndices]) => ({
        zone,
        nza: unitIndices.map(
          (unitIndex) => mean(specIndices, (specIndex) => meanActivations[specIndex][unitIndex]) as number,
        ),
      }),
    );
    zones.forEach(({ zone, nza }, index) => {
      for (const unitIndex of unitIndices)
        maps.zones.push({ ...familyColumns, zone, unit: unitIndex + 1, nza: nza[unitIndex] });
      for (const otherZone of zones.slice(index + 1)) {
        const difference =
          mean(unitIndices, (unitIndex) => Math.abs(nza[unitIndex] - otherZone.nza[unitIndex])) ?? null;
        maps.differences.push({ ...familyColumns, zone, other_zone: otherZone.zone, delta_nza: difference });
      }
    });
  }
  return maps;
}
