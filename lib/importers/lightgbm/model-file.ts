// Parses LightGBM's text model: blocks of `key=value` lines, for the header and then for each tree.
import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { InputError } from '../../errors.ts';

const words = z.string().transform((text) => text.split(' ').filter(Boolean));
const numbers = words
  .transform((texts) => texts.map((text) => Number(text.replace(/inf$/, '1e308'))))
  .pipe(z.array(z.number()))
  .default([]);

/** The arrays have one element for each split. A negative child is the bitwise complement of a leaf's index. */
const treeSchema = z
  .object({
    split_feature: numbers,
    /** For a categorical split, an index into `cat_boundaries`, which delimits its bit set in `cat_threshold`. */
    threshold: numbers,
    decision_type: numbers,
    left_child: numbers,
    right_child: numbers,
    leaf_value: numbers,
    cat_boundaries: numbers,
    cat_threshold: numbers,
    is_linear: z.string().optional(),
  })
  .refine((tree) =>
    [tree.split_feature, tree.threshold, tree.decision_type, tree.left_child, tree.right_child].every(
      ({ length }) => length === tree.leaf_value.length - 1,
    ),
  );

const modelSchema = z
  .object({
    num_tree_per_iteration: z.coerce.number().int().positive(),
    /** The objective's name, followed by parameters such as `sigmoid:1`. */
    objective: words.default(['custom']),
    /** Present in a random forest. */
    average_output: z.string().optional(),
    feature_names: words,
    /** For each feature: `[min:max]`, its category codes joined by colons, or `none` if it was constant. */
    feature_infos: words,
    trees: z.array(treeSchema).min(1),
    /** The categories of each pandas column of dtype `category`, in column order. */
    pandas_categorical: z.array(z.array(z.union([z.string(), z.number(), z.boolean()]))),
  })
  .refine(
    ({ trees, feature_names, feature_infos, num_tree_per_iteration }) =>
      feature_infos.length === feature_names.length &&
      trees.length % num_tree_per_iteration === 0 &&
      trees.every((tree) => tree.split_feature.every((column) => column in feature_names)),
  );

export type LightgbmTree = z.output<typeof treeSchema>;
export type LightgbmModel = z.output<typeof modelSchema>;

const parseBlock = (block: string): Record<string, string> =>
  Object.fromEntries(block.matchAll(/^(\w+)(?:=(.*))?$/gm).map(([, key, value = '']) => [key, value]));

export async function readLightgbmModel(path: string): Promise<LightgbmModel> {
  const text = new TextDecoder().decode(await readFile(path)).replace(/[ \t]*(\r\n?|\n)/g, '\n');
  const [body, trailer] = text.split('\nend of trees\n');
  const [header, ...treeBlocks] = body.split(/^Tree=\d+$/m);
  const categoriesJson = /^pandas_categorical:(.*)$/m.exec(trailer ?? '')?.[1];
  // A file that is truncated after its trees would silently lose its categories.
  const isComplete = categoriesJson !== undefined || /^end of parameters$/m.test(trailer ?? '');
  const { data: model } = modelSchema.safeParse({
    ...parseBlock(header),
    trees: treeBlocks.map(parseBlock),
    pandas_categorical: await Promise.try(() => JSON.parse(categoriesJson ?? 'null') ?? []).catch(
      () => undefined,
    ),
  });
  if (!model || !isComplete)
    throw new InputError(
      `${path} is not a complete LightGBM text model. Write it with \`save_model("model.txt")\`, or \`booster_.save_model\` for scikit-learn's wrapper.`,
    );
  if (model.trees.some(({ is_linear }) => is_linear === '1'))
    throw new InputError(
      `${path} has linear trees (\`linear_tree\`), which are not supported. Use \`kind: command\`.`,
    );
  return model;
}
