/**
 * An invalid study, file or model, which no retry can fix; the command exits with status 2. The message names the
 * cause and the remedy, and quotes no patient's id or value.
 *
 * @example
 * await checkStudy('study.yaml').catch((error) => console.log(error instanceof InputError));
 */
export class InputError extends Error {
  override readonly name = 'InputError';
}

export const getErrorMessage = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);
