import { normalizeText } from './header.ts';

/** Matches a ratio such as mg/dL or 10^9/L, a percentage, a temperature scale or a common unit. It excludes N/A. */
export const unitPattern =
  /^(?!n\/a$)((x? ?10\S*|1|[\p{L} ]*)\/\p{L}[\p{L}\d²³ /.]*|%|percent|fraction|(°|deg ?)[CF]|celsius|fahrenheit|mm ?Hg|kPa|bpm|[kmµμu]?g|lbs?|[cm]?m|[md]?L|fL|years?|yrs?|y|months?|days?|hours?|h|min|s|sec)$/iu;

export const stripBrackets = (cell: string): string => normalizeText(cell).replace(/^[[(](.*)[)\]]$/, '$1');
export const isUnitText = (cell: string): boolean => unitPattern.test(stripBrackets(cell));
