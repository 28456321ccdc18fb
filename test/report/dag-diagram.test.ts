import assert from 'node:assert/strict';
import { parseHTML } from 'linkedom';
import { renderDagDiagram } from '#lib/report/dag-diagram.ts';

describe('the DAG diagram', () => {
  it('has one node per activity below its dependencies, without redundant or cyclic edges', () => {
    const plan = [
      { key: 'a', step: 'readCohort', needs: [] },
      { key: 'b', step: 'trainModel', needs: ['a'] },
      { key: 'c', step: 'scoreCases', needs: ['a', 'b'] },
      { key: 'd', step: 'trainModel', needs: ['c'] },
    ];
    const { document } = parseHTML(renderDagDiagram({ plan }).markup);
    const getY = (text) => Number(text.getAttribute('transform').match(/,([\d.]+)\)/)[1]);
    const labels = [...document.querySelectorAll('text')].sort((a, b) => getY(a) - getY(b));
    assert.deepEqual(
      labels.map((text) => text.textContent),
      ['read cohort', 'train model ×2', 'score cases'],
    );
    assert.equal(new Set(labels.map(getY)).size, 3);
    assert.equal(document.querySelectorAll('path').length, 2);
  });
});
