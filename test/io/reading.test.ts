import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { readVariable } from '#lib/data-sources/tabular/variables.ts';
import { getNumberSql, parseNumber } from '#lib/io/numbers.ts';
import { loadTable } from '#lib/io/table.ts';
import { parseTimestampColumn } from '#lib/io/timestamps.ts';
import { withDatabase, writeParquet } from '#lib/storage/database.ts';
import { createTempDirectory, getFixturePath } from '../support/helpers.ts';
import { assertInputError } from './support.ts';

const getTimestampSql = async (column) => (await parseTimestampColumn(column)).sql;

const standardCsv = `id,admitted,size,ward
007,2021-03-14 08:30:00,22.5,"Café, East"
A12,2021-04-25 22:00:00,1200.25,North
13,2021-01-02 00:00:00,,North
`;
const europeanCsv = `id;admitted;size;ward
007;14.03.2021 08:30;22,5;Café, East
A12;25.04.2021 22:00;1.200,25;North
13;02.01.2021;;North
`;
const expected = {
  ids: ['007', 'A12', '13'],
  admitted: [Date.UTC(2021, 2, 14, 8, 30), Date.UTC(2021, 3, 25, 22), Date.UTC(2021, 0, 2)],
  sizes: [22.5, 1200.25, Number.NaN],
  wards: ['Café, East', 'North', 'North'],
};

const withTable = (content, options, callback, name = 'stays.csv') =>
  withDatabase({}, async (database) =>
    callback(await loadTable(database, join(createTempDirectory({ [name]: content }), name), options)),
  );

async function parseAllColumns(table) {
  const queryNumbers = async (sql) => [...(await table.queryNumbers(await sql))];
  const { variable, sql } = await readVariable(table.getColumn('ward'), { name: 'ward', input: true });
  const content = {
    ids: await table.queryStrings(await table.getColumn('id').getIdSql()),
    admitted: await queryNumbers(getTimestampSql(table.getColumn('admitted'))),
    sizes: await queryNumbers(getNumberSql(table.getColumn('size'))),
    wards: (await queryNumbers(sql)).map((index) => variable.categories[index].label),
  };
  return { content, dropped: table.dropped };
}

const readContent = (content, options, name) =>
  withTable(content, { required: ['id', 'admitted', 'size', 'ward'], ...options }, parseAllColumns, name);

const createColumnReader =
  (getSql) =>
  (cells, options, delimiter = '\t') =>
    withTable(
      `x${delimiter}y\n${cells.map((cell) => `${cell}${delimiter}a\n`).join('')}`,
      { required: ['x'], ...options },
      async (table) => [...(await table.queryNumbers(await getSql(table.getColumn('x'))))],
    );
const [parseNumbers, parseTimes] = [getNumberSql, getTimestampSql].map(createColumnReader);

describe('a valid file', () => {
  const utf16 = Buffer.from(`\ufeff${standardCsv.replaceAll('\n', '\r\n')}`, 'utf16le');
  const variants = {
    'as standard CSV': [standardCsv],
    'with semicolons, decimal commas and dotted dates': [europeanCsv],
    'with a byte-order mark and CRLF': [`\ufeff${standardCsv.replaceAll('\n', '\r\n')}`],
    'with mixed line ends': [standardCsv.replace('\n', '\r\n').replace('North\n', 'North\r')],
    'in UTF-16': [utf16],
    'in big-endian UTF-16, gzipped': [gzipSync(Buffer.from(utf16).swap16())],
    'in a declared encoding': [Buffer.from(standardCsv, 'latin1'), { encoding: 'windows-1252' }],
    'gzipped under another name': [gzipSync(standardCsv)],
    'with other case and spacing': [
      standardCsv.replace('id,admitted,size', 'ID , Admitted,SIZE ').replace('22.5', ' 22.5 '),
    ],
    'below a padded title': [`"Stays" in 2021,,,\nExported,2024-01-01\n\n${standardCsv}`],
    'with blank lines and trailing separators': [`${standardCsv.replaceAll('\n', ',\n \n\n')},,,,\n`],
    'with NA': [standardCsv.replace(',,', ',NA,')],
    'with a declared code': [standardCsv.replace(',,', ',-1.0,'), { missing: [-1] }],
    'with decomposed accents and inconsistent case': [
      standardCsv.normalize('NFD').replace(/North\n$/, 'north.\n'),
    ],
    'with units in its cells': [standardCsv.replace(/(\.\d+)/g, '$1 mm')],
    'with glob characters in its path': [standardCsv, {}, 'size=9/stays[1].csv'],
    'as a workbook': [readFileSync(getFixturePath('files/stays.xlsx'))],
  };
  for (const [variant, args] of Object.entries(variants)) {
    it(`reads the same ${variant}`, async () =>
      assert.deepEqual((await readContent(...args)).content, expected));
  }

  it('reads the same as typed Parquet', async () => {
    const path = join(createTempDirectory(), 'stays.parquet');
    const rows = `('007', TIMESTAMP '2021-03-14 08:30', 22.5::FLOAT, 'Café, East'),
      ('A12', '2021-04-25 22:00', 1200.25, 'North'), ('13', '2021-01-02', 'NaN', 'North')`;
    await withDatabase({}, (database) =>
      writeParquet(database, `FROM (VALUES ${rows}) t(id, admitted, size, ward)`, path),
    );
    assert.deepEqual((await readContent(readFileSync(path))).content, expected);
  });

  it('has its header detected without `required` columns', async () => {
    for (const preamble of [
      '',
      'sep=;\n',
      'Stays;;;\n;;;\n',
      'Who;;Tumour;\n',
      'Exported by, and for, the audit team, 2021\n',
    ]) {
      const columns = await withTable(preamble + europeanCsv, {}, (table) => table.file.header.columns);
      assert.deepEqual(columns, ['id', 'admitted', 'size', 'ward']);
    }
  });

  it('keeps a row that begins with #', async () => {
    assert.deepEqual((await readContent(standardCsv.replace('A12', '#12'))).content.ids, [
      '007',
      '#12',
      '13',
    ]);
  });

  it('has every dropped row and value counted', async () => {
    const { content, dropped } = await readContent(
      `${standardCsv.replace(',,', ',pending,')}1,2,3,4,5\n,,,\nTotal,,1222.75,\n`,
      { unreadable: 'skip' },
    );
    assert.deepEqual(content, expected);
    assert.deepEqual(
      dropped.map(({ reason, rows }) => `${rows} ${reason}`),
      ['1 Wrong number of fields', '1 Empty row', '1 Row of totals', '1 Not a number, in "size"'],
    );
  });
});

describe('an invalid file', () => {
  const largeGzip = gzipSync(standardCsv + 'SECRET,2021-01-02,1,North\n'.repeat(40_000));
  const badChecksum = Buffer.from(largeGzip);
  badChecksum[largeGzip.length - 6] ^= 1;
  const invalidFiles = {
    'a long row below a title': [
      `Stays\n${standardCsv}SECRET,1,2,3,4\n`,
      /stays.csv, line 6: .*4 fields.*`unreadable: skip`/,
    ],
    'an unclosed quotation, even when skipping': [
      standardCsv.replace('A12', '"SECRET'),
      /line 3: a quotation mark/,
      { unreadable: 'skip' },
    ],
    'a truncated gzip': [largeGzip.subarray(0, largeGzip.length - 100), /cut short/],
    'a gzip with a wrong checksum': [badChecksum, /damaged/],
    'a truncated Parquet file': ['PAR1SECRET', /damaged/],
    'an undeclared encoding': [
      Buffer.from(standardCsv.replace('Café', 'SECRETé'), 'latin1'),
      /Set `encoding`/,
    ],
    'no header': ['SECRET,2021-01-02,1,North\n', /no column "id", "admitted", "size", "ward"/],
    'no header and values that resemble the column names': [
      '13,2021-01-02,1,Ward SECRET\n',
      /no column "id", "admitted", "size", "ward"\./,
    ],
    'a misspelt column': [standardCsv.replace('admitted', 'admited'), /did you mean "admited"/],
    'a repeated column': [
      standardCsv.replace('ward', 'ward,ward').replace(/(?<=[h"])\n/g, ',x\n'),
      /columns 4 and 5/,
    ],
    'text among numbers': [
      standardCsv.replace('1200.25', 'SECRET'),
      /"size", row 2 below the header: this is not a number/,
    ],
    'an impossible date': [standardCsv.replace('04-25', '02-30'), /"admitted", row 2 .* not a date/],
    'no rows': ['id,admitted,size,ward\n', /no rows/],
    'no content': ['', /is empty/],
    'a missing sheet': [
      readFileSync(getFixturePath('files/stays.xlsx')),
      /Set `sheet` .*Read me, Stays/,
      { sheet: 'Visits' },
    ],
    'too many columns': [`${'x,'.repeat(5000)}x\n`, /limit is 5,?000/],
  };
  for (const [description, [content, pattern, options]] of Object.entries(invalidFiles)) {
    it(`is rejected for ${description}`, () => assertInputError(readContent(content, options), pattern));
  }
});

describe('numbers', () => {
  it('are read as any locale writes them', () => {
    const locales = fc.constantFrom(
      ['en', 'point'],
      ['de-CH', 'point'],
      ['de', 'comma'],
      ['fr', 'comma'],
      ['sv', 'comma'],
    );
    fc.assert(
      fc.property(fc.integer(), locales, (hundredths, [locale, mark]) => {
        assert.equal(parseNumber((hundredths / 100).toLocaleString(locale), mark).value, hundredths / 100);
      }),
    );
  });

  it('take their decimal mark from the rest of the column', async () => {
    assert.deepEqual(await parseNumbers(['1.250', '2,5']), [1250, 2.5]);
    assert.deepEqual(await parseNumbers(['1,250', '2.5']), [1250, 2.5]);
    assert.deepEqual(await parseNumbers(['1.250', '２５']), [1.25, 25]);
  });

  it('are rejected if the decimal mark is ambiguous, unless `decimal` is set', async () => {
    await assertInputError(parseNumbers(['7', '1,250']), /row 2 .*Set `decimal`/);
    await assertInputError(parseNumbers(['1.250'], {}, ';'), /Set `decimal`/);
    assert.deepEqual(await parseNumbers(['7', '1,250'], { decimal: 'comma' }), [7, 1.25]);
  });

  it('are rejected for infinity, mixed decimal marks and mixed units', async () => {
    for (const invalidCell of ['inf', '1e999', '1,5', '2 cm', '1_2', '<5'])
      await assertInputError(parseNumbers(['2.5', '3.5', invalidCell]), /row 3 .*not a number/);
  });
});

describe('dates', () => {
  it('are parsed in the common formats', async () => {
    const dateTexts = [
      '2021-03-14T20:30',
      '2021/03/14 20:30:00',
      '3/14/2021 8:30 PM',
      '3/14/21 20:30',
      '14 Mar 2021 20:30',
      '14MAR2021:20:30:00',
      'March 14, 2021 20:30',
      '2021-03-14T21:30:00+01:00',
      '2021-03-14 20:30Z',
    ];
    assert.deepEqual(
      await parseTimes(dateTexts, { time_zone: 'UTC' }),
      dateTexts.map(() => Date.UTC(2021, 2, 14, 20, 30)),
    );
  });

  it('are rejected if the order of day and month is ambiguous, unless `date_order` is set', async () => {
    await assertInputError(parseTimes(['03/04/2021']), /Set `date_order`/);
    await assertInputError(parseTimes(['2021-03-14', '21-03-14']), /row 2 .*not a date/);
    await assertInputError(parseTimes(['13/04/2021', '14/04/2021', '04/13/2021']), /row 3 .*opposite order/);
    assert.deepEqual(await parseTimes(['03/04/2021'], { date_order: 'day-first' }), [Date.UTC(2021, 3, 3)]);
  });

  it('follow daylight saving in a declared zone', async () => {
    const timestamps = await parseTimes(['2021-03-28 01:00', '28.03.2021 04:00', '2021-03-28T02:00Z'], {
      time_zone: 'Europe/Paris',
    });
    assert.deepEqual(
      timestamps,
      [0, 2, 2].map((hour) => Date.UTC(2021, 2, 28, hour)),
    );
  });
});

describe('a long column with many distinct values', () => {
  it('keeps each value in its row', async () => {
    const values = Array.from({ length: 5000 }, (_, row) => ((row * 7919) % 5000) + 0.5);
    assert.deepEqual(await parseNumbers(values.map((value) => String(value).replace('.', ','))), values);
  });
});
