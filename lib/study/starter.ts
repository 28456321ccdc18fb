// Writes the commented study that `crashcart init` creates.
import { basename, relative, resolve, sep } from 'node:path';
import { Document, visit } from 'yaml';
import { inferCohortConfig } from '../data-sources/schema-inference/infer-cohort.ts';
import type {
  InferenceHints,
  InferredCohortConfig,
} from '../data-sources/schema-inference/inferred-config.ts';
import { normalizeText, normalizeWords } from '../io/header.ts';
import { mapInputPaths } from '../storage/input-path.ts';
import { loadZones } from '../test-cases/zones.ts';

const LINE_WIDTH = 100;

/** Formats one setting as YAML lines. Lists, and maps inside maps, stay on one line. */
function formatSetting(key: string, value: unknown): string[] {
  const document = new Document({ [key]: value });
  visit(document, {
    Collection(_, node, path) {
      node.flow =
        path.length > 3 ||
        ('items' in node && Array.isArray(value) && path.length > 1 && typeof value[0] !== 'object');
    },
  });
  return document.toString({ lineWidth: LINE_WIDTH }).trimEnd().split('\n');
}

/** A comment may hold a column's name, so it is kept to one line. */
const formatComment = (text: string): string => `# ${normalizeText(text)}`;

function formatCohortLines({ settings, comments }: InferredCohortConfig, studyDirectory: string): string[] {
  const relativeSettings = mapInputPaths(
    settings,
    ({ location }) => relative(studyDirectory, location).replaceAll(sep, '/') || '.',
  );
  return Object.entries(relativeSettings as object)
    .filter(([, value]) => value !== undefined)
    .flatMap(([key, value]) => [...(comments[key] ?? []).map(formatComment), ...formatSetting(key, value)])
    .map((line) => `  ${line}`);
}

function formatModelLines({ scoreColumns = [], hasTimeSeries }: InferredCohortConfig): string[] {
  if (scoreColumns.length > 0)
    return [
      'models:',
      ...scoreColumns.flatMap(({ column, scale }) => [
        `  - name: ${JSON.stringify(normalizeWords(column).replaceAll(' ', '-'))}`,
        '    kind: column',
        `    column: ${JSON.stringify(column)}`,
        `    scale: ${scale} # probability, percent, logit or points`,
        '    threshold: { alert_rate: 0.1 } # Replace it with the score at which the deployed model alerts.',
        '    independent: true # If it was trained on any of these records, give `trained_until` instead.',
      ]),
      '  # A comparator that is trained on the features:',
      '  # - logistic',
    ];
  return [
    '# Each model is trained this many times, with other seeds.',
    'instances: 3',
    'models:',
    '  - logistic',
    '  - gradient-boosting',
    ...(hasTimeSeries ? ['  # - { kind: lstm, epochs: 100 }'] : []),
    '  # A model of your own, which was not trained on these records:',
    '  # - { name: vendor, kind: onnx, path: vendor.onnx, threshold: 0.3, independent: true }',
  ];
}

function formatAuditLines({ attributes, scoreColumns }: InferredCohortConfig): string[] {
  const zones = loadZones();
  const isTestable = attributes?.some((attribute) => zones.has(attribute)) ?? true;
  return [
    '# Does each model notice a patient who is deteriorating?',
    ...(isTestable
      ? ['responsiveness: {}']
      : [
          '# It needs vital signs, or tumour size, nodes or grade, under `attributes`.',
          '# responsiveness: {}',
        ]),
    '',
    '# What happens once people act on a model, and it is retrained?',
    '# deployment: {}',
    '',
    '# A starter policy. Agree the limits with your clinicians, then uncomment it: a run that misses one exits with',
    '# status 1, and `crashcart check` says whether there are enough events to judge them.',
    '# policy:',
    '#   - { metric: auroc, min: 0.7 }',
    '#   - { metric: sensitivity, min: 0.5 }',
    '#   - { metric: alert-rate, max: 0.3 }',
    '#   - { metric: predicted-to-observed, min: 0.8, max: 1.25 }',
    ...((attributes?.some((attribute) => attribute === 'sex' || attribute === 'age') ?? true)
      ? ['#   - { metric: auroc, subgroup: each, disparity: gap, max: 0.1 }']
      : []),
    ...(isTestable
      ? [
          `#   - { metric: ${scoreColumns?.length ? 'critical-patients-alerted' : 'critical-caught'}, min: 0.9 }`,
        ]
      : []),
    '',
    "# For the report's first page.",
    '# model_card:',
    '#   purpose: Which decision the model informs, for whom, and who acts on it',
    '#   owner: Who is accountable for it',
  ];
}

/** Creates the text of a study of `dataPath`, to be saved in `studyDirectory`. `onIgnoredFile` receives each unused file, with the reason. */
export async function createStarterStudy(
  dataPath: string,
  studyDirectory: string,
  hints?: InferenceHints,
  onIgnoredFile?: (description: string) => void,
): Promise<string> {
  const config = await inferCohortConfig(dataPath, hints);
  for (const description of config.ignoredFiles ?? []) onIgnoredFile?.(normalizeText(description));
  return [
    '# A starter study. `crashcart check` shows the cohort that it selects, and `crashcart run` audits it.',
    ...formatSetting('name', basename(resolve(dataPath)).replace(/(?<=.)\.\w+(\.gz)?$/, '')),
    'seed: 1',
    '',
    'cohort:',
    ...formatCohortLines(config, resolve(studyDirectory)),
    '',
    ...formatModelLines(config),
    '',
    ...formatAuditLines(config),
    '',
  ].join('\n');
}
