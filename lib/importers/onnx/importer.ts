import { defineImporter } from '../importer.ts';
import { onnxOptions } from './options.ts';

export const onnxImporter = defineImporter({
  name: 'onnx',
  version: 1,
  options: onnxOptions,
  async listFiles({ path }) {
    const { readOnnx } = await import('./graph.ts');
    return [...(await readOnnx(path.location)).weightFiles.values()];
  },
  declareInputs: async (options, features) =>
    (await import('./input-columns.ts')).declareOnnxInputs(options, features),
  open: async (options, context) => (await import('./session.ts')).openOnnx(options, context),
});
