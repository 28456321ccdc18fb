import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { createSync } from 'tar';
import { splitCohort } from '#lib/cohort/split.ts';
import { listCohortFiles } from '#lib/data-sources/index.ts';
import { assertInputError, getStaticValues, readTestCohort } from '../../io/support.ts';
import { createTempDirectory } from '../../support/helpers.ts';
import {
  formatCsv,
  getMeasurements,
  getOutcomesById,
  listInputNames,
  readVariableCounts,
} from './support.ts';

describe('physionet-2012', () => {
  const formatStayFile = (id, lines) =>
    [
      'Time,Parameter,Value',
      `00:00,RecordID,${id}`,
      '00:00,Age,61',
      '00:00,Gender,1',
      '00:00,Height,-1',
      '00:00,ICUType,3',
      '00:00,Weight,80',
      ...lines,
      '',
    ].join('\n');
  const stays = {
    'set-a/101.txt': formatStayFile(101, [
      ...['00:30,NISysABP,120', '00:30,SysABP,1.1e+02', '48:00,SysABP,90', '02:00,GCS,14', '03:00,GCS,2'],
      ...[
        '01:00,Temp,-17.8',
        '02:00,Temp,46',
        '03:00,Temp,SECRET',
        'SECRET,Temp,37',
        '04:00,Temp,37.2',
        '05:00,Other,1',
      ],
      ...['01:00,Creatinine,1.1', '30:00,Creatinine,1.4'],
    ]),
    'set-a/102.txt': formatStayFile(102, ['01:00,Creatinine,1', '12:00,Creatinine,2']).replaceAll(
      '\n',
      '\r\n\r\n',
    ),
    'set-a/103.txt': formatStayFile(103, [
      '01:00,Creatinine,1',
      '40:00,Creatinine,1',
      '20:00,HR,70',
      '06:00,HR,60',
    ]),
    'set-a/104.txt': formatStayFile(104, []),
    'set-a/105.txt': formatStayFile(105, []),
  };
  const outcomes = {
    'Outcomes-a.txt':
      'RecordID,SAPS-I,SOFA,Length_of_stay,Survival,In-hospital_death\n101,6,1,5,5,1\n102,6,1,5,1,1\n103,6,1,5,-1,0\n104,6,1,5,6,0\n106,6,1,5,-1,0\n',
  };
  const options = { format: 'physionet-2012', path: '.' };
  const extractedFiles = { ...stays, ...outcomes };
  function createArchive() {
    const cwd = createTempDirectory({ ...stays, 'set-a/._101.txt': 'resource fork' });
    createSync({ file: join(cwd, 'archive.tar.gz'), cwd, gzip: true }, ['set-a']);
    return readFileSync(join(cwd, 'archive.tar.gz'));
  }

  let cohort;
  before(async () => {
    cohort = await readTestCohort(options, extractedFiles);
  });

  it('gives clinical values, 13 inputs and timed outcomes', () => {
    assert.deepEqual(getMeasurements(cohort, '101', 'systolic-pressure'), [
      [0.5, 120],
      [0.5, 110],
      [48, 90],
    ]);
    assert.deepEqual(getMeasurements(cohort, '101', 'gcs-total'), [[2, 14]]);
    assert.deepEqual(getMeasurements(cohort, '101', 'height'), []);
    assert.deepEqual(
      ['age', 'sex', 'care-unit'].map((name) => getStaticValues(cohort.batch([0]), name)[0]),
      [61, 'male', 'Medical'],
    );
    assert.equal(listInputNames(cohort).length, 13);
    assert.deepEqual(getOutcomesById(cohort, 'hospital-death'), {
      101: 120,
      102: true,
      103: false,
      104: false,
    });
    assert.deepEqual(getOutcomesById(cohort, 'five-day-death'), {
      101: 120,
      102: null,
      103: false,
      104: false,
    });
    assert.deepEqual(getOutcomesById(cohort, 'aki'), { 101: 30, 102: 12, 103: false, 104: null });
  });

  it('counts every excluded record and dropped value', async () => {
    const { flow, dropped, notes } = await cohort.readExclusions();
    assert.deepEqual(
      [flow['Records in the source'], flow['No file of measurements'], flow['Outcome not known']],
      [6, 5, 4],
    );
    assert.deepEqual(dropped, { 'An item that is not used': 1, 'No value': 5 });
    assert.match(notes, /record order stands in for time/);
    assert.deepEqual(getMeasurements(cohort, '101', 'temperature'), [
      [2, 45],
      [4, 37.2],
    ]);
    const {
      readings: readingCount,
      unreadable,
      out_of_range,
      clamped,
      missing,
    } = await readVariableCounts(cohort, 'temperature');
    assert.deepEqual([readingCount, unreadable, out_of_range, clamped, missing], [5, 2, 1, 1, 3]);
  });

  it('keeps impossible values with cleaning off, and still counts them', async () => {
    const uncleanedCohort = await readTestCohort({ ...options, clean: false }, extractedFiles);
    assert.deepEqual(getMeasurements(uncleanedCohort, '101', 'temperature'), [
      [1, -17.8],
      [2, 46],
      [4, 37.2],
    ]);
    assert.equal((await readVariableCounts(uncleanedCohort, 'temperature')).out_of_range, 1);
  });

  it('reads the same cohort from the archive and from the directory', async () => {
    const archiveCohort = await readTestCohort(options, { 'set-a.tar.gz': createArchive(), ...outcomes });
    assert.deepEqual(archiveCohort.batch(), cohort.batch());
    assert.deepEqual(
      (await listCohortFiles(archiveCohort.options)).map((path) => basename(path)),
      ['set-a.tar.gz', 'Outcomes-a.txt'],
    );
  });

  it('makes hours relative to the window before `anchor`, and excludes outcomes within it', async () => {
    const anchoredCohort = await readTestCohort({ ...options, outcome: 'aki', anchor: 24 }, extractedFiles);
    assert.equal(anchoredCohort.layout.hours, 12);
    assert.deepEqual(getOutcomesById(anchoredCohort, 'aki'), { 101: 18, 103: false });
    assert.deepEqual(getOutcomesById(anchoredCohort, 'hospital-death'), { 101: 108, 103: false });
    assert.deepEqual(getMeasurements(anchoredCohort, '103', 'heart-rate'), [[8, 70]]);
    assert.deepEqual(getMeasurements(anchoredCohort, '103', 'weight'), [[0, 80]]);
    assert.equal((await readVariableCounts(anchoredCohort, 'heart-rate')).before_window, 1);
  });

  const invalidInputs = [
    ['a directory without sets', {}, () => outcomes, /no set-a or set-a.tar.gz/],
    ['a set without outcomes', {}, () => stays, /no Outcomes-a.txt/],
    ['a set that is requested but absent', { sets: ['b'] }, () => extractedFiles, /no set-b/],
    [
      'a truncated archive',
      {},
      () => ({ 'set-a.tar.gz': createArchive().subarray(0, -40), ...outcomes }),
      /cut short/,
    ],
    [
      'an archive without its gzip trailer',
      {},
      () => ({ 'set-a.tar.gz': createArchive().subarray(0, -8), ...outcomes }),
      /set-a.tar.gz .*damaged/,
    ],
    [
      'an archive with a wrong gzip checksum after a long padding',
      {},
      () => {
        const archive = gzipSync(Buffer.concat([gunzipSync(createArchive()), Buffer.alloc(1 << 20)]));
        archive[archive.length - 8] ^= 1;
        return { 'set-a.tar.gz': archive, ...outcomes };
      },
      /set-a.tar.gz .*damaged/,
    ],
    [
      'an archive that is a web page',
      {},
      () => ({ 'set-a.tar.gz': '<html>SECRET</html>', ...outcomes }),
      /damaged/,
    ],
    [
      'a ragged row',
      {},
      () => ({ ...extractedFiles, 'set-a/105.txt': formatStayFile(105, ['01:00,HR,SECRET,1']) }),
      /unreadable: skip/,
    ],
    [
      'a file with a different header',
      {},
      () => ({ ...extractedFiles, 'set-a/SECRET.txt': 'SECRET\n' }),
      /header differs/,
    ],
    [
      'duplicate ids',
      {},
      () => ({ ...stays, 'Outcomes-a.txt': `${outcomes['Outcomes-a.txt']}SECRET,,,,,0\nSECRET,,,,,0\n` }),
      /duplicate ids/,
    ],
    [
      'one class',
      {},
      () => ({ ...stays, 'Outcomes-a.txt': outcomes['Outcomes-a.txt'].replaceAll(',1\n', ',0\n') }),
      /one class/,
    ],
    ['a window past the data', { window: 72 }, () => extractedFiles, /first 48 hours/],
  ];
  for (const [name, settings, files, message] of invalidInputs)
    it(`refuses ${name}`, () =>
      assertInputError(readTestCohort({ ...options, ...settings }, files()), message));
});

describe('mimic3-benchmark', () => {
  const header =
    'Hours,Capillary refill rate,Diastolic blood pressure,Fraction inspired oxygen,Glascow coma scale eye opening,' +
    'Glascow coma scale motor response,Glascow coma scale total,Glascow coma scale verbal response,Glucose,Heart Rate,' +
    'Height,Mean blood pressure,Oxygen saturation,Respiratory rate,Systolic blood pressure,Temperature,Weight,pH';
  const row = {
    hours: 1.5,
    'glascow coma scale eye opening': 'None',
    'glascow coma scale total': '11.0',
    'heart rate': 88,
  };
  const files = {};
  for (const [list, directory, subject] of [
    ['train', 'train', 1],
    ['val', 'train', 2],
    ['test', 'test', 3],
  ]) {
    const names = [1, 2].map((episode) => `${subject}_episode${episode}_timeseries.csv`);
    files[`${list}_listfile.csv`] = `stay,y_true\n${names[1]},1\n${names[0]},0\n`;
    for (const name of names) files[`${directory}/${name}`] = formatCsv(header, [row]);
  }
  const options = { format: 'mimic3-benchmark', path: '.' };

  it('preserves its splits and category labels', async () => {
    const cohort = await readTestCohort(options, files);
    assert.deepEqual(
      Object.values(splitCohort(cohort, {}, 1)).map((rows) => [...rows]),
      [
        [0, 1],
        [2, 3],
        [4, 5],
      ],
    );
    assert.deepEqual([...cohort.patients], [0, 0, 1, 1, 2, 2]);
    assert.deepEqual([...cohort.labels], [0, 1, 0, 1, 0, 1]);
    const getFirstStayValues = (attribute) => getMeasurements(cohort, '1_episode1', attribute);
    assert.deepEqual(['gcs-eye', 'gcs-total', 'heart-rate', 'ph'].map(getFirstStayValues), [
      [[1.5, 1]],
      [[1.5, 11]],
      [[1.5, 88]],
      [],
    ]);
  });

  it('names the script that creates a missing list file', () => {
    const { 'val_listfile.csv': _, ...otherFiles } = files;
    return assertInputError(readTestCohort(options, otherFiles), /no val_listfile.csv.*split_train_val/);
  });
});
