import { z } from 'zod';
import { inputPathSchema } from '../../storage/input-path.ts';
import { auditOptions, eventClassOption } from '../importer.ts';
import { inputOptions } from '../inputs.ts';

export const onnxOptions = auditOptions.extend({
  ...inputOptions.shape,
  path: inputPathSchema.describe('The .onnx file.'),
  output: z.string().optional().describe('The output that holds the risk, if several hold scores.'),
  event_class: eventClassOption,
  batch_axis: z
    .literal([0, 1])
    .optional()
    .describe(
      "The batch axis of a sequence model's input: 1 if it is time-major. Default: inferred from the input's declared shape.",
    ),
});
export type OnnxOptions = z.output<typeof onnxOptions>;
