// The JSON Schema for editors and the study reference, both derived from the zod schema.

import { groups } from 'd3-array';
import { z } from 'zod';
import { getMatrixSchema } from '../lib/study/matrix.ts';
import { pluginsOption } from '../lib/study/plugins/load.ts';
import { getStudySchema } from '../lib/study/schema.ts';

// With `matrix.cohorts` there is no `cohort`.
const fileSchema = z.strictObject({
  ...getStudySchema().shape,
  cohort: getStudySchema().shape.cohort.optional(),
  matrix: getMatrixSchema().optional(),
  plugins: pluginsOption,
});
const createJsonSchema = (reused) =>
  z.toJSONSchema(fileSchema, { io: 'input', unrepresentable: 'any', reused });

const listAlternatives = (schema) => (schema.anyOf ?? schema.oneOf)?.flatMap(listAlternatives) ?? [schema];
const formatCode = (value) => `\`${typeof value === 'string' ? value : JSON.stringify(value)}\``;
const TYPE_NAMES = { string: 'text', integer: 'whole number', boolean: 'true or false', object: 'keys' };

/** Its keys are documented once, in databases.md, instead of under every path. */
const isDatabaseInput = (properties) => properties?.connection !== undefined;

function describeType(schema) {
  const names = listAlternatives(schema).flatMap(
    ({ type, items, enum: values, const: constant, properties }) => {
      if (isDatabaseInput(properties)) return `[${properties.query ? 'query' : 'schema'}](databases.md)`;
      if (values || constant !== undefined) return (values ?? [constant]).map(formatCode);
      if (type === 'array')
        return items && describeType(items) !== 'keys' ? `list of (${describeType(items)})` : 'list';
      return TYPE_NAMES[type] ?? type ?? 'any';
    },
  );
  return [...new Set(names)].join(', ');
}

/** A row for each key of a schema, and for each key within those. */
function formatRows(schema, prefix = '') {
  return listAlternatives(schema)
    .filter(({ properties }) => !isDatabaseInput(properties))
    .flatMap(({ properties = {}, required = [], items, additionalProperties }) => [
      ...Object.entries(properties).flatMap(([key, keySchema]) => {
        const defaultValue =
          keySchema.default === undefined
            ? required.includes(key)
              ? 'required'
              : ''
            : formatCode(keySchema.default);
        const meaning =
          keySchema.description ??
          listAlternatives(keySchema)
            .map(({ description }) => description)
            .filter(Boolean)
            .join(' ');
        const cells = [
          formatCode(prefix + key),
          describeType(keySchema),
          defaultValue.length > 60 || defaultValue === '`{}`' ? '' : defaultValue,
          meaning,
        ];
        const row = `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
        // Formats and kinds have sections of their own.
        const isChoice = listAlternatives(keySchema.items ?? keySchema).some(
          ({ properties }) => properties?.kind?.const ?? properties?.format?.const,
        );
        return [row, ...(isChoice ? [] : formatRows(keySchema, `${prefix}${key}.`))];
      }),
      ...(items ? formatRows(items, prefix.replace(/\.$/, '[].')) : []),
      ...(additionalProperties ? formatRows(additionalProperties, `${prefix}<name>.`) : []),
    ]);
}

const formatTable = (rows) =>
  ['| Key | Value | Default | Meaning |', '|---|---|---|---|', ...new Set(rows)].join('\n');

/** Keys that several formats or kinds share are listed once, under all of their names. */
function formatChoiceSections(schema, discriminator) {
  const choices = listAlternatives(schema).filter(({ properties }) => properties);
  const ownedRows = choices.flatMap(({ properties: { [discriminator]: choice, ...properties }, required }) =>
    [...new Set(formatRows({ properties, required }))].map((row) => ({ row, name: choice.const })),
  );
  const rowOwners = groups(ownedRows, ({ row }) => row).map(([row, owners]) => ({
    row,
    names: owners.map(({ name }) => name),
  }));
  const sections = groups(rowOwners, ({ names }) => names.join()).sort(
    ([, [a]], [, [b]]) => b.names.length - a.names.length,
  );
  return [
    `${formatCode(discriminator)} is one of ${choices.map(({ properties }) => formatCode(properties[discriminator].const)).join(', ')}.`,
    ...sections.flatMap(([, sectionRows]) => [
      `### ${sectionRows[0].names.length === choices.length ? `Every ${discriminator}` : sectionRows[0].names.join(', ')}`,
      formatTable(sectionRows.map(({ row }) => row)),
    ]),
  ];
}

function formatReference() {
  const { properties, required } = createJsonSchema('inline');
  const topLevelRows = formatRows({ properties, required }).filter((row) => /^\| `\w+` /.test(row));
  const sections = Object.entries(properties).flatMap(([key, keySchema]) => {
    if (key === 'cohort') return ['## cohort', ...formatChoiceSections(keySchema, 'format')];
    if (key === 'models') return ['## models', ...formatChoiceSections(keySchema.items, 'kind')];
    return formatRows(keySchema).length > 0 ? [`## ${key}`, formatTable(formatRows(keySchema))] : [];
  });
  const preface =
    'Every key of a [study file](campaigns.md). `npm run generate` writes this page from the schema.';
  const topLevelTable = formatTable(
    topLevelRows.map((row) => (row.startsWith('| `models`') ? row.replace(/list of \(.*?\)/, 'list') : row)),
  );
  return `${['# Study reference', preface, topLevelTable, ...sections].join('\n\n')}\n`;
}

/** The content of each generated file, by its path. */
export const generateReferenceFiles = () => ({
  'data/study.schema.json': `${JSON.stringify(createJsonSchema('ref'))}\n`,
  'docs/study-reference.md': formatReference(),
});
