// crashcart's overhead over ONNX Runtime: from raw records to validated risks, against inference on prepared tensors.
import { join } from 'node:path';
import { max, range } from 'd3-array';
import { InferenceSession, Tensor } from 'onnxruntime-web';
import { readOnnx } from '../../lib/importers/onnx/graph.ts';
import { onnxImporter } from '../../lib/importers/onnx/importer.ts';
import { createImportedPredictor } from '../../lib/importers/predictor.ts';
import { createRandomStream } from '../../lib/statistics/random.ts';
import { type Comparison, measureMinSeconds, runPeer } from '../harness.ts';

const [COLUMN_COUNT, BATCH_SIZE, BATCH_COUNT] = [30, 1024, 50];

export default async function* (tempDirectory: string): AsyncIterable<Comparison> {
  const values = Float64Array.from(
    { length: BATCH_COUNT * BATCH_SIZE * COLUMN_COUNT },
    createRandomStream('onnx benchmark').normal,
  );
  const layout = {
    channels: [],
    hours: 0,
    staticFeatures: range(COLUMN_COUNT).map((column) => ({ name: `x${column}`, input: true })),
  };
  const records = range(BATCH_COUNT * BATCH_SIZE).map((rowIndex) => ({
    series: [],
    staticFeatures: values.subarray(rowIndex * COLUMN_COUNT, (rowIndex + 1) * COLUMN_COUNT),
  }));
  const tensors = range(0, values.length, BATCH_SIZE * COLUMN_COUNT).map(
    (offset) =>
      new Tensor(Float32Array.from(values.subarray(offset, offset + BATCH_SIZE * COLUMN_COUNT)), [
        BATCH_SIZE,
        COLUMN_COUNT,
      ]),
  );

  for (const name of runPeer<string[]>('onnx_models.py', {
    directory: tempDirectory,
    columnCount: COLUMN_COUNT,
  })) {
    const path = join(tempDirectory, `${name}.onnx`);
    const options = onnxImporter.options.parse({ path, threshold: 0.5 });
    const predictor = createImportedPredictor(await onnxImporter.open(options, { layout }), options);
    // The runtime cannot return a ZipMap, so the peer uses the same workaround as the importer.
    const { bytes, scoreOutputs } = await readOnnx(path);
    const [session, output] = [await InferenceSession.create(bytes), scoreOutputs[0].tensorName];
    let [risk, lastBatchOutput]: ArrayLike<number>[] = [[], []];
    let [seconds, peerSeconds] = [Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY];
    // The two sides alternate, so that background load affects both equally.
    for (let repeat = 0; repeat < 7; repeat++) {
      const repeatSeconds = await measureMinSeconds(1, async () => {
        ({ risk } = await predictor.predict({ layout, records }));
      });
      const peerRepeatSeconds = await measureMinSeconds(1, async () => {
        for (const X of tensors)
          lastBatchOutput = (await session.run({ X }, [output]))[output].data as Float32Array;
      });
      [seconds, peerSeconds] = [Math.min(seconds, repeatSeconds), Math.min(peerSeconds, peerRepeatSeconds)];
    }
    const maxDifference = max(range(BATCH_SIZE), (rowIndex) =>
      Math.abs(risk[records.length - BATCH_SIZE + rowIndex] - lastBatchOutput[2 * rowIndex + 1]),
    );
    const overheadSeconds = seconds - peerSeconds;
    yield {
      job: `Score 51,200 records with an ONNX ${name}`,
      seconds,
      peer: 'onnxruntime-web alone',
      peerSeconds,
      note: `overhead ${Math.round((100 * overheadSeconds) / peerSeconds)}%, or ${Math.round((1e9 * overheadSeconds) / records.length)} ns a record; largest gap ${maxDifference?.toPrecision(1)}`,
    };
  }
}
