import assert from 'node:assert/strict';
import { formatTable } from '../../cli/text-table.ts';

describe('formatTable', () => {
  it('aligns text left and numbers right', () => {
    const rows = [
      { ward: 'east', risk: 1 / 3, note: null },
      { ward: 'ICU', risk: 12, note: [1] },
    ];
    assert.equal(
      formatTable(['ward', 'risk', 'note'], rows),
      ['ward      risk  note', 'east  0.333333', 'ICU         12  [1]'].join('\n'),
    );
  });

  it('escapes control characters in headers and cells', () => {
    const table = formatTable(['a\tb'], [{ 'a\tb': '\x1b[31mred\n\x9b' }]);
    assert.equal(table, 'a\\tb\n\\u001b[31mred\\n?');
  });

  it('formats 200,000 rows', () => {
    const rows = Array.from({ length: 200_000 }, (_, index) => ({ index }));
    assert.equal(formatTable(['index'], rows).split('\n').length, 200_001);
  });
});
