import assert from 'node:assert/strict';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { loadTable } from '#lib/io/table.ts';
import { withDatabase } from '#lib/storage/database.ts';
import { createTempDirectory } from '../support/helpers.ts';

describe('a file of a statistical package or of SQLite', () => {
  for (const [name, head, message] of [
    ['sas7bdat', `${'\0'.repeat(12)}\xc2\xea\x81\x60\xb3\x14\x11\xcf`, /is a SAS data set.*proc export/],
    ['xpt', 'HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!', /is a SAS transport file/],
    ['dta 118', '<stata_dta><header><release>118', /is a Stata data set.*export delimited/],
    ['dta 114', '\x72\x02\x01\0', /is a Stata data set/],
    ['sav', '$FL2@(#) IBM SPSS STATISTICS', /is an SPSS data set.*SAVE TRANSLATE/],
    ['sqlite', 'SQLite format 3\0', /is an SQLite database.*sqlite3 -header -csv/],
  ])
    it(`is rejected by its content, plain or gzipped: ${name}`, async () => {
      const bytes = Buffer.from(head.padEnd(200, '\xff'), 'latin1');
      for (const content of [bytes, gzipSync(bytes)]) {
        const path = join(createTempDirectory({ 'data.csv': content }), 'data.csv');
        await assert.rejects(
          withDatabase({}, (database) => loadTable(database, path, {})),
          { name: 'InputError', message },
        );
      }
    });
});
