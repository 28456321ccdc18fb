// Validates each request of the browser code, and calls its handler.
import { z } from 'zod';
import { InputError } from '../lib/errors.ts';
import { html } from '../lib/rendering/html.ts';
import type { Api } from './api.ts';
import { describeScope, getPatient, scorePatient } from './patients.ts';
import type { ExplorerScope } from './scope.ts';

export type Endpoints = { readonly [Name in keyof Api]: (request: unknown) => Promise<Api[Name][1]> };

const readingsSchema = z
  .strictObject({ hours: z.array(z.number()), values: z.array(z.number()) })
  .refine(
    ({ hours, values }) =>
      hours.length === values.length && hours.every((hour, index) => index === 0 || hour >= hours[index - 1]),
  );

const optionalText = z.string().optional();

function defineEndpoint<Shape extends z.ZodRawShape, Response>(
  shape: Shape,
  handleRequest: (request: z.output<z.ZodObject<Shape>>) => Promise<Response>,
): (request: unknown) => Promise<Response> {
  return async (request) => {
    const { data, error } = z.object(shape).safeParse(request);
    if (error)
      throw new InputError(`The request has an invalid ${error.issues[0].path.join('.') || 'body'}.`);
    return handleRequest(data);
  };
}

/** The modules that draw charts are imported when first needed, so that the explorer opens quickly. */
export function createEndpoints(scopes: readonly ExplorerScope[]): Endpoints {
  const scope = z
    .int()
    .min(0)
    .max(scopes.length - 1)
    .transform((index) => scopes[index]);
  const model = z.string();
  return {
    listScopes: defineEndpoint({}, async () =>
      scopes.map(({ name, modelNames }) => ({ name, models: modelNames })),
    ),
    describeScope: defineEndpoint({ scope }, (request) => describeScope(request.scope)),
    startModel: defineEndpoint({ scope, model }, async (request) => {
      await request.scope.startModel(request.model);
      return describeScope(request.scope);
    }),
    getPatient: defineEndpoint({ scope, id: z.string() }, (request) => getPatient(request.scope, request.id)),
    scorePatient: defineEndpoint(
      {
        scope,
        patient: z.object({
          title: z.string(),
          cleaned: z.array(readingsSchema),
          raw: z.array(readingsSchema).optional(),
          id: optionalText,
        }),
        edits: z.record(z.string(), readingsSchema),
        hour: z.number().optional(),
      },
      (request) => scorePatient(request.scope, request),
    ),
    listCases: defineEndpoint(
      {
        scope,
        query: z.object({
          kind: z.enum(['patients', 'test-cases', 'search']),
          model,
          filter: z.enum(['all', 'missed', 'false-alerts', 'alerts']).optional(),
          ...{ text: optionalText, suite: optionalText, attribute: optionalText, zone: optionalText },
          ...{ grouping: optionalText, subgroup: optionalText },
        }),
      },
      async (request) => (await import('./cases.ts')).listCases(request.scope, request.query),
    ),
    listFindings: defineEndpoint({ scope }, async (request) =>
      (await import('./findings.ts')).listFindings(request.scope),
    ),
    renderSubgroups: defineEndpoint({ scope, model, grouping: optionalText }, async (request) => {
      const { renderSubgroups } = await import('./subgroups.ts');
      return html`${await renderSubgroups(request.scope, request.model, request.grouping)}`;
    }),
    renderComparison: defineEndpoint(
      { models: z.array(z.object({ scope, model })).length(2) },
      async ({ models }) => {
        const { renderComparison } = await import('./comparison.ts');
        return html`${await renderComparison(models)}`;
      },
    ),
  };
}
