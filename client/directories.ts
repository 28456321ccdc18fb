import { join } from 'node:path';
import { toDirectoryName } from '../lib/storage/files.ts';

export const getDefaultResultsDirectory = (name: string): string => join('results', toDirectoryName(name));

export const getDefaultSeriesDirectory = (name: string): string =>
  `${getDefaultResultsDirectory(name)}-audits`;
