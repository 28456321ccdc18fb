import { join } from 'node:path';
import { z } from 'zod';
import { matchRecordSchema } from '../cohort/align.ts';
import type { RecordBatch, RecordSchema } from '../cohort/records.ts';
import { recordSchemaCodec, storedRecordSchema } from '../cohort/stored-record-schema.ts';
import { InputError } from '../errors.ts';
import { defineJsonFile } from '../storage/json-file.ts';
import { createChannelWriter, type RowWriter } from './channel-encoder.ts';
import type { Encoder, Encoding } from './encoder.ts';
import type { Column } from './features.ts';
import { countGridSteps, createGridEncoders, fillNormalValue, fitGridColumns } from './hourly-grid.ts';
import { createKnnImputer, sampleDonors } from './knn-imputer.ts';
import { loadPackedRows, type PackedRows } from './packed-rows.ts';
import { createStaticFeatureEncoder, fitStaticFeatures } from './static-features.ts';
import { storedColumnSchema } from './stored-column.ts';
import { createWindowEncoders, fitWindowColumns } from './window-statistics.ts';

/** The state that an encoder fits from its training rows. */
interface EncoderState {
  readonly encoding: Encoding;
  readonly layout: RecordSchema;
  readonly columns: readonly Column[];
}

const storedEncoderSchema = z.strictObject({
  encoding: z.discriminatedUnion('shape', [
    z.strictObject({ shape: z.literal('sequence') }),
    z.strictObject({
      shape: z.literal('table'),
      imputation: z.enum(['mean', 'nearest', 'none']),
      recency: z.literal(true).optional(),
    }),
  ]),
  layout: storedRecordSchema,
  columns: z.array(storedColumnSchema),
});

export const encoderFile = defineJsonFile('encoder.json', 1, storedEncoderSchema, {
  encode: (state: EncoderState) => ({ ...state, layout: recordSchemaCodec.encode(state.layout) }),
  decode: (stored) => ({ ...stored, layout: recordSchemaCodec.decode(stored.layout) }) as EncoderState,
});

function createEncoder(state: EncoderState): Encoder {
  const { encoding, layout, columns } = state;
  const isSequence = encoding.shape === 'sequence';
  const timeStepCount = isSequence ? countGridSteps(layout.hours) : 1;
  // Columns are centred, so the training mean is encoded as 0.
  const missingValue = isSequence || encoding.imputation === 'mean' ? 0 : Number.NaN;
  const channelEncoders = isSequence
    ? createGridEncoders(layout, columns)
    : createWindowEncoders(layout, columns, missingValue, Float32Array, encoding.recency);
  const createStaticWriter = createStaticFeatureEncoder(layout.staticFeatures, columns, missingValue);
  return {
    ...state,
    timeStepCount,
    encode({ layout: batchSchema, records }) {
      const matches = matchRecordSchema(batchSchema, layout);
      const writers = channelEncoders.map(
        (channelEncoder, index): RowWriter =>
          createChannelWriter(channelEncoder, records, matches.channels[index]),
      );
      if (layout.staticFeatures.length > 0) writers.push(createStaticWriter(records, matches.staticFeatures));
      const values = new Float32Array(timeStepCount * columns.length);
      const getRow = (index: number): Float32Array => {
        for (const writeRow of writers) writeRow(index, values);
        return values;
      };
      return { rowCount: records.length, timeStepCount, columns, row: getRow };
    },
    save: (directory) => encoderFile.write(directory, state),
  };
}

const DONORS_FILE = 'donors.bin';

const needsDonors = ({ encoding }: Encoder): boolean =>
  encoding.shape === 'table' && encoding.imputation === 'nearest';

function addKnnImputation(encoder: Encoder, donors: PackedRows): Encoder {
  const imputeFeatures = createKnnImputer(donors);
  return {
    ...encoder,
    encode: (batch) => imputeFeatures(encoder.encode(batch)),
    async save(directory) {
      await encoder.save(directory);
      await donors.save(join(directory, DONORS_FILE));
    },
  };
}

function fitEncoderState({ layout: batchSchema, records }: RecordBatch, encoding: Encoding): EncoderState {
  const isSequence = encoding.shape === 'sequence';
  const { hours } = batchSchema;
  const inputs = batchSchema.channels.filter(({ input }) => input);
  if (isSequence && inputs.length === 0) {
    throw new InputError(
      'A sequence model needs measurements over time, and this cohort has one row per record. ' +
        'Choose a kind that takes a table, such as mlp or gradient-boosting.',
    );
  }
  const trainingSeries = inputs.map((channel) => {
    const channelIndex = batchSchema.channels.indexOf(channel);
    return records.map(({ series }) => series[channelIndex]);
  });
  const channels = inputs.map((channel, index) =>
    isSequence ? fillNormalValue(channel, trainingSeries[index], hours) : channel,
  );
  const { staticFeatures, columns: staticColumns } = fitStaticFeatures(batchSchema.staticFeatures, records);
  const layout = { channels, staticFeatures, hours };
  const columns = [
    ...(isSequence
      ? fitGridColumns(layout, trainingSeries)
      : fitWindowColumns(layout, trainingSeries, encoding.recency)),
    ...staticColumns,
  ];
  if (columns.length === 0) {
    throw new InputError(
      "The training rows hold nothing for a model to read. Check the cohort's `features`.",
    );
  }
  return { encoding, layout, columns };
}

/**
 * Fits imputation and scaling to training records. It reads the layout's input variables, within the layout's hours.
 *
 * @param encoding - A table with an imputation method, or an hourly sequence.
 * @example
 * const encoder = fitEncoder(cohort.batch(split.train), { shape: 'table', imputation: 'mean' });
 * const features = encoder.encode(cohort.batch(split.test));
 */
export function fitEncoder(batch: RecordBatch, encoding: Encoding): Encoder {
  const encoder = createEncoder(fitEncoderState(batch, encoding));
  return needsDonors(encoder) ? addKnnImputation(encoder, sampleDonors(encoder.encode(batch))) : encoder;
}

/** Loads what `Encoder.save` wrote. */
export async function loadEncoder(directory: string): Promise<Encoder> {
  const encoder = createEncoder(await encoderFile.read(directory));
  return needsDonors(encoder)
    ? addKnnImputation(encoder, await loadPackedRows(join(directory, DONORS_FILE)))
    : encoder;
}
