// JSON has one number type, but Python estimators distinguish `1.0` from `1`: as `max_features`, they are all columns
// and one column. A float that JSON would change is therefore stored as the string `float(…)`, which the server decodes.
import { type Document, visit } from 'yaml';
import { PARAMETER_PREFIX, pythonLearner } from '../learners/python/learner.ts';

type Collection = Record<string, unknown>;

const isCollection = (value: unknown): value is Collection => typeof value === 'object' && value !== null;

/** Copies each Python model's parameters from `encoded`, which has the same structure as `document`. */
function copyParameters(document: unknown, encoded: Collection, isInPythonModel = false): void {
  if (!isCollection(document)) return;
  const isPython = isInPythonModel || document.kind === pythonLearner.name;
  for (const [key, value] of Object.entries(document)) {
    if (isPython && (key === 'params' || key.startsWith(PARAMETER_PREFIX))) document[key] = encoded[key];
    else copyParameters(value, encoded[key] as Collection, isPython);
  }
}

interface UnparsedStudy {
  readonly models?: unknown;
  readonly deployment?: { readonly model?: Collection };
  readonly matrix?: { readonly settings?: Collection };
}

/** Copies the values of each key of `matrix.settings` that addresses a Python model's parameters. */
function copyMatrixSettings({ models, deployment, matrix }: UnparsedStudy, encoded: UnparsedStudy): void {
  const settings = matrix?.settings;
  if (!isCollection(settings)) return;
  const modelEntries = [models].flat().filter(isCollection);
  const prefixes = [
    ...modelEntries.map((model) => [`models.${model.name ?? model.kind}`, model.kind]),
    ['deployment.model', deployment?.model?.kind],
  ].flatMap(([path, kind]) => (kind === pythonLearner.name ? [`${path}.${PARAMETER_PREFIX}`] : []));
  for (const key of Object.keys(settings))
    if (prefixes.some((prefix) => `${key}.`.startsWith(prefix)))
      settings[key] = encoded.matrix?.settings?.[key];
}

/** Converts `yaml` to plain values, with the floats in Python models' parameters encoded. It modifies `yaml`'s scalars. */
export function convertYamlDocument(yaml: Document): unknown {
  const document = yaml.toJS({ maxAliasCount: -1 });
  visit(yaml, {
    Scalar(key, scalar) {
      const { value, source = '' } = scalar;
      if (key === 'key' || typeof value !== 'number') return;
      if (!Number.isFinite(value) || (Number.isInteger(value) && source.includes('.')))
        scalar.value = `float(${value})`;
    },
  });
  const encoded = yaml.toJS({ maxAliasCount: -1 });
  copyParameters(document, encoded);
  copyMatrixSettings(document ?? {}, encoded);
  return document;
}
