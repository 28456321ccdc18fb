import { z } from 'zod';
import { InputError } from '../../errors.ts';
import { findColumn } from '../columns.ts';
import { auditOptions, defineImporter } from '../importer.ts';
import { columnOptions, createModelInputs } from '../inputs.ts';
import { evaluateExpression, listColumnReferences } from './evaluate.ts';
import { parseEquation } from './parse.ts';

/** A logit whose risk is within 1e-10 of 0 or 1. It replaces the infinite logit that ln(0) gives, as for a tumour of size 0. */
const SATURATED_LOGIT = 1000;

export const formulaImporter = defineImporter({
  name: 'formula',
  version: 1,
  options: auditOptions.extend({
    ...columnOptions.shape,
    equation: z
      .string()
      .describe("Arithmetic on the cohort's columns, such as `-5.2 + 0.04 * age + 2 * (nodes >= 4)`."),
    scale: z
      .enum(auditOptions.shape.scale.unwrap().options, {
        error: '`scale` is required for a formula: logit, points, probability or percent.',
      })
      .describe("The scale of the equation's result: `logit` for a linear predictor, `points` for a score."),
  }),
  declareInputs: async ({ equation }) =>
    listColumnReferences(parseEquation(equation)).map(({ column: name, text }) =>
      text === undefined ? { name, type: 'number' } : { name, type: 'category', categories: [text] },
    ),
  async open(options, { layout }) {
    const expression = parseEquation(options.equation);
    const references = listColumnReferences(expression);
    for (const { column, text } of references) {
      const { categories } = findColumn(layout, column).variable;
      // A misspelled label would silently compare as false for every record.
      if (
        text !== undefined &&
        (column in options.codes || !categories?.some(({ label }) => label === text))
      ) {
        throw new InputError(
          `The equation compares \`${column}\` with "${text}", which is not one of its categories. ` +
            'Spell it as the file does, or set `codes` for the column and compare with a number.',
        );
      }
    }
    const inputs = await createModelInputs(layout, {
      ...options,
      columns: [...new Set(references.map(({ column }) => column))],
    });
    const clampInfiniteLogit = (score: number): number =>
      options.scale === 'logit' && Math.abs(score) === Infinity ? Math.sign(score) * SATURATED_LOGIT : score;
    return {
      inputs: inputs.variables,
      score: async (batch) => evaluateExpression(expression, inputs.readFrame(batch)).map(clampInfiniteLogit),
    };
  },
});
