import { selectRows } from '#lib/features/features.ts';
import { createKnnImputer, sampleDonors } from '#lib/features/knn-imputer.ts';
import { assertClose } from '../support/helpers.ts';
import { createRange, fitLearner, listRows, loadReferenceTable, referenceResults } from './support.ts';

describe('predictions pinned from scikit-learn and XGBoost', () => {
  for (const {
    kind,
    options,
    weighted,
    first: firstRow,
    missing,
    monotone,
    risks,
  } of referenceResults.pins) {
    const conditions = Object.entries({ weighted, missing, monotone }).flatMap(([name, isEnabled]) =>
      isEnabled ? name : [],
    );
    it(`${kind} ${JSON.stringify(options)} ${conditions.join(' ')}`, async () => {
      const { features, train } = loadReferenceTable({ missing });
      const sampleWeights = weighted ? Float64Array.from(referenceResults.weights) : undefined;
      const task = { train: { ...train, sampleWeights }, monotone: monotone && Int8Array.from(monotone) };
      const model = await fitLearner(kind, task, options);
      assertClose(
        model.predictProba(selectRows(features, createRange(firstRow, firstRow + risks.length))),
        risks,
        1e-4,
      );
    });
  }

  it('nearest-neighbor imputation', () => {
    const { features, train } = loadReferenceTable({ missing: true });
    const imputed = createKnnImputer(sampleDonors(train.features))(
      selectRows(features, createRange(200, 240)),
    );
    const readNumericValues = () => listRows(imputed).flatMap((row) => row.slice(0, 7));
    assertClose(readNumericValues(), referenceResults.imputed.flat(), 1e-5);
    assertClose(readNumericValues(), referenceResults.imputed.flat(), 1e-5, 'the second read');
  });
});
