import { listWeightFiles } from '../../learners/networks/model-files.ts';
import { defineImporter } from '../importer.ts';
import { readModelJson } from './model-json.ts';
import { tfjsOptions } from './options.ts';

export const tfjsImporter = defineImporter({
  name: 'tfjs',
  version: 1,
  isNetwork: true,
  options: tfjsOptions,
  async listFiles({ path }) {
    await readModelJson(path.location);
    return listWeightFiles(path.location);
  },
  open: async (options, context) => (await import('./layers-model.ts')).openLayersModel(options, context),
});
