// Gives each base record the real critical episodes of other test patients. Controls get real normal stretches.

import { z } from 'zod';
import { createRandomStream } from '../../statistics/random.ts';
import { type Episode, extractEpisodes, selectMatchedControl } from '../episodes.ts';
import { FEW_DONORS_REASON } from '../tables.ts';
import { isCriticalOrAdvisory } from '../zones.ts';
import { type CaseSpec, defineSuite, type FamilySpec, getCaseLabel, type Targets } from './suite.ts';

const toTargets = ({ changes }: Episode): Targets =>
  Object.fromEntries(
    Object.entries(changes).map(([name, { hours, values }]) => [
      name,
      { hours: [...hours], values: [...values] },
    ]),
  );

export const transplantSuite = defineSuite({
  name: 'transplant',
  version: 1,
  options: z.strictObject({
    cases: z
      .int()
      .min(1)
      .max(100_000)
      .default(300)
      .describe(
        'The number of cases for each attribute, rounded up to a multiple of the number of seeds. No seed gets an episode twice.',
      ),
    min_donors: z
      .int()
      .min(1)
      .default(5)
      .describe('The number of test patients who must be critical in an attribute for it to be tested.'),
  }),
  createFamilies({ testedAttributes, hasAttribute, donors }, { cases, min_donors }) {
    const { cohort, rowIndices, accessor, baseRowIndices, seed } = donors;
    const attributes = testedAttributes.filter(
      ({ name, zones }) => hasAttribute(name) && zones.some(isCriticalOrAdvisory),
    );
    const episodesByAttribute = extractEpisodes(cohort.batch(rowIndices).records, accessor, attributes);
    const basePatients = baseRowIndices.map((rowIndex) => cohort.patients[rowIndex]);
    return [...episodesByAttribute].map(([name, { critical, normal }]): FamilySpec => {
      const random = createRandomStream(seed, 'transplant', name);
      const getPatient = ({ recordIndex }: Episode): number => cohort.patients[rowIndices[recordIndex]];
      // The bootstrap resamples donors, so each patient may contribute only one episode.
      const episodes = [...Map.groupBy(random.shuffle(critical), getPatient).values()].map(
        ([first]) => first,
      );
      const family = {
        name,
        requiredAttributes: [name],
        control: {},
        verbatim: true,
        pool: 'stable' as const,
      };
      if (episodes.length < min_donors || normal.length === 0) {
        const skipReason =
          episodes.length < min_donors
            ? FEW_DONORS_REASON
            : 'No stable test patient ends the window in the normal zone, so there is no control.';
        return { ...family, caseSpecs: [], skipReason };
      }
      const caseSpecs = episodes.slice(0, cases).map((episode): CaseSpec => {
        const poolIndex = basePatients.indexOf(getPatient(episode));
        return {
          ...getCaseLabel(episode.attribute, episode.value),
          targets: toTargets(episode),
          episode: {
            donor: cohort.ids[rowIndices[episode.recordIndex]],
            depth: episode.depth,
            ...(episode.durationHours !== undefined && { hours: episode.durationHours }),
            ...(poolIndex >= 0 && { donorPoolIndex: poolIndex }),
            control: toTargets(selectMatchedControl(episode, normal, random)),
          },
        };
      });
      const drawCount = Math.min(caseSpecs.length, Math.ceil(cases / baseRowIndices.length));
      return { ...family, control: { [name]: episodes[0].attribute.normal }, caseSpecs, drawCount };
    });
  },
});
