import { max } from 'd3-array';
import { z } from 'zod';
import { getCategoryNumber } from '../cohort/align.ts';
import { computeGcsTotal, gcsComponents } from '../cohort/glasgow-coma-scale.ts';
import { computeNews2, news2Parameters } from '../cohort/news2.ts';
import type { PatientRecord, RecordBatch } from '../cohort/records.ts';
import { InputError } from '../errors.ts';
import { findColumn, readColumn, sliceToWindow } from './columns.ts';
import { auditOptions, defineImporter } from './importer.ts';

/** The NEWS2 parameter that each further attribute can supply. */
const substitutedParameters: Readonly<Record<string, string>> = {
  ...Object.fromEntries(gcsComponents.map((component) => [component, 'gcs-total'])),
  'oxygen-flow': 'inspired-oxygen',
};

/** Returns each record's latest value of `attribute`, in its clinical unit. */
function readLatestValues(batch: RecordBatch, attribute: string): Float64Array {
  const column = findColumn(batch.layout, attribute);
  const { categories, source = { scale: 1, offset: 0 } } = column.variable;
  return readColumn(batch, column).values.map((value) =>
    categories && value >= 0 ? getCategoryNumber(categories[value]) : value * source.scale + source.offset,
  );
}

/** Returns the hour of the latest measurement of `attributes`, or −Infinity if none is a measured channel. */
function getLatestHour(
  { layout }: RecordBatch,
  { series }: PatientRecord,
  attributes: readonly string[],
): number {
  const matchingSeries = series.filter((_, channelIndex) =>
    attributes.includes(layout.channels[channelIndex].attribute ?? ''),
  );
  return (
    max(matchingSeries, (channelSeries) => sliceToWindow(channelSeries, layout.hours).hours.at(-1)) ??
    Number.NEGATIVE_INFINITY
  );
}

export const news2Importer = defineImporter({
  name: 'news2',
  version: 1,
  options: auditOptions.omit({ trained_until: true, trained_on_split: true }).extend({
    threshold: z.number().default(5).describe('The NEWS2 total at or above which it alerts.'),
    scale: z.literal('points').default('points').describe('NEWS2 is a points score.'),
    independent: z.literal(true).default(true).describe("NEWS2 was built on none of the cohort's rows."),
  }),
  async open(_, { layout }) {
    const variables = [...layout.channels, ...layout.staticFeatures];
    const hasAttribute = (requiredAttribute: string): boolean =>
      variables.some(({ attribute }) => attribute === requiredAttribute);
    const availableComponents = gcsComponents.filter(hasAttribute);
    const attributes = [...Object.keys(news2Parameters), ...Object.keys(substitutedParameters)].filter(
      hasAttribute,
    );
    if (attributes.length === 0) {
      throw new InputError(
        `NEWS2 requires at least one of ${Object.keys(news2Parameters).join(', ')}, and the cohort has none. Map them in the cohort's \`attributes\`.`,
      );
    }
    return {
      inputs: attributes.map((attribute) => findColumn(layout, attribute).variable.name),
      listUnmeasuredParameters: (measuredAttributes) =>
        Object.keys(news2Parameters).filter(
          (parameter) =>
            !measuredAttributes.some(
              (attribute) => (substitutedParameters[attribute] ?? attribute) === parameter,
            ),
        ),
      async score(batch) {
        const columns = attributes.map((attribute) => readLatestValues(batch, attribute));
        return Float64Array.from(batch.records, (record, rowIndex) => {
          const values = Object.fromEntries(
            attributes.map((attribute, index) => [attribute, columns[index][rowIndex]]),
          );
          const [flowHour, fractionHour] = ['oxygen-flow', 'inspired-oxygen'].map((attribute) =>
            getLatestHour(batch, record, [attribute]),
          );
          // The later of the two measurements says whether the patient is on oxygen. At one time, either does.
          if (values['oxygen-flow'] > 0 && flowHour >= fractionHour) values['inspired-oxygen'] = 1;
          else if (values['oxygen-flow'] === 0 && flowHour > fractionHour)
            values['inspired-oxygen'] = Number.NaN;
          if (availableComponents.length === 0) return computeNews2(values);
          const areComponentsLater =
            getLatestHour(batch, record, availableComponents) > getLatestHour(batch, record, ['gcs-total']);
          const gcsTotal = computeGcsTotal(
            values['gcs-total'] ?? Number.NaN,
            gcsComponents.map((component) => values[component]),
            areComponentsLater,
          );
          return computeNews2({ ...values, 'gcs-total': gcsTotal });
        });
      },
    };
  },
});
